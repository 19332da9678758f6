"""When the tests run as root, this also tests the sandbox under a worker that is an ordinary user."""

import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tasks.sandbox import mounts, run_script
from tasks.sandbox.limits import Limits
from tests.prerequisites import lacking
from tests.tasks.sandbox.hosts import Listener
from variables import shell
from workspaces.errors import Refusal

USER, PYTHON = 54321, Path("/usr/bin/python3").resolve()


@pytest.fixture(autouse=True)
def root_and_system_python():
    if os.geteuid() != 0 or not PYTHON.exists():
        lacking("needs root and the system's Python")


def become_user():
    os.setgid(USER)
    os.setuid(USER)


def printed(code):
    host = Listener()
    run_script("shell", shell.fill(code, {}), host, limits=Limits(processes=10, memory_mb=40))
    return host.printed


@pytest.fixture
def worker(installation, settings, monkeypatch):
    """Give the worker a Python and code that it can read, as those of the tests may be in root's home."""
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("fork"), become_user) as pool:
        settings.HOME = settings.BASE_DIR = Path(folder)
        (settings.HOME / "secret-key").touch()
        os.chown(folder, USER, USER)
        monkeypatch.setattr(mounts, "RUNTIME", shutil.copytree(mounts.RUNTIME, settings.HOME / "runtime"))
        monkeypatch.setattr(mounts, "PYTHON", PYTHON)
        for prefix in ("prefix", "base_prefix"):
            monkeypatch.setattr(sys, prefix, "/usr")
        yield lambda code: pool.submit(printed, code).result(60)


def test_an_ordinary_workers_scripts_are_isolated_and_limited(worker, settings):
    code = f"id -u; grep -o '\\w*:' /proc/net/dev; test -e {settings.HOME}/secret-key || echo hidden > /dev/stderr"
    assert worker(code) == f"{USER}\nlo:\nhidden\n"
    with pytest.raises(Refusal, match="limit of 10 processes"):
        worker("for n in {1..30}; do sleep 20 & done; wait")
    with pytest.raises(Refusal, match="memory limit of 40 MB"):
        worker("""python3 -c 'import time; x = b"x" * 50_000_000; time.sleep(20)'""")
