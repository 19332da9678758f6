"""A home that lasts for one command. This module is imported before the settings, which it decides."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

KEPT_SETTINGS = (
    "CACHE",
    "CONDA_CHANNEL",
    "BWRAP",
    "TRUST_SCRIPTS",
    "SCRIPT_",
    "DUCKDB_",
    "QUERY_MEMORY_MB",
    "TEMP_SPACE_MB",
)
"""These describe the host. All others could lead to an installation."""

is_active = False


@contextmanager
def throwaway_home() -> Iterator[None]:
    global is_active
    for name in [name for name in os.environ if name.startswith(("TIERFLOW_", "PG"))]:
        if not name.removeprefix("TIERFLOW_").startswith(KEPT_SETTINGS):
            del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="tierflow-test-") as home:
        # Its one process does everything, so nothing could take over its steps after a pause.
        os.environ.update(TIERFLOW_HOME=home, TIERFLOW_LEASE_SECONDS="3600")
        is_active = True
        yield
