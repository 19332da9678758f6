"""Schemathesis sends generated requests to the test installation, and holds the answers against its own document."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.calling import ROOT
from tests.api.world import World, operations
from variables.globals import delete_global

# For a deeper search: API_EXAMPLES=50 API_PHASES=coverage,fuzzing
EXAMPLES, PHASES = os.environ.get("API_EXAMPLES", "4"), os.environ.get("API_PHASES", "fuzzing")
# A request that fits the schema may still be refused, for instance for naming a dataset that does not exist.
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,"
    "negative_data_rejection"
)


@pytest.fixture
def world(installation):
    yield (world := World())
    # All workspaces see a global, and a short name would change what other tests' placeholders mean.
    for variable in world.admin.owned_globals.all():
        delete_global(world.admin, variable)


def configuration(world):
    """Real ids, so that requests get past the look-up. Deletions get 0, and leave the others their objects."""
    lines = []
    for name, call in world.calls().items():
        kind, _, rest = call.path.partition("?")[0].partition("/")
        if found := "0" if call.method == "DELETE" else rest.partition("/")[0]:
            parameter = f'"path.workspace" = "{found}"' if kind == "workspaces" else f'"path.id" = {found}'
            lines += ["[[operations]]", f'include-operation-id = "{name}"', f"parameters = {{ {parameter} }}"]
    return "\n".join(lines)


def test_no_server_error_and_no_mismatch(installation, world, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(configuration(world))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{installation.url}{ROOT}openapi.json"]
    command += ["--header", f"Authorization: Bearer {world.callers['admin'].key}", "--checks", CHECKS, "--seed", "1"]
    command += ["--phases", PHASES, "--max-examples", EXAMPLES, "--no-shrink", "--generation-database", "none"]
    command += ["--suppress-health-check", "all", "--request-timeout", "60", "--no-color"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {len(operations())}" in done.stdout
