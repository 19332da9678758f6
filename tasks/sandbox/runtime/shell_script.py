"""Running a bash script."""

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import wire


def run(source: str, payload: bytes) -> None:
    here, folder = __file__.rpartition("/")[0], os.environ["TMPDIR"]
    for name, content in ((".script", source.encode()), (".values", payload)):
        descriptor = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o600)
        wire.write_all(descriptor, content)
    os.environ.update(
        # Bash reads this first, so the script keeps its own line numbers.
        BASH_ENV=f"{here}/prelude.sh",
        _SCRIPT_PYTHON=sys.executable,
        _SCRIPT_RUNTIME=here.rpartition("/")[0],
        _SCRIPT_REPORTS=str(wire.REPORT_DESCRIPTOR),
    )
    # Python ignores these, and its children would inherit that.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.execv("/bin/bash", ["bash", "-eE", "-o", "pipefail", f"{folder}/.script"])
