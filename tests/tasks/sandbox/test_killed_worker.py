"""A worker that is killed at any line of starting or ending a script leaves no process."""

import ctypes
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import count
from multiprocessing import get_context

import psutil
import pytest

from tasks.sandbox import processes, run, run_script
from tests.installation import wait_for
from tests.tasks.sandbox.hosts import Listener
from variables import shell

PR_SET_CHILD_SUBREAPER = 36


def die_at(line):
    """Counts the lines from the first new process on."""
    lines, has_child = count(1), False

    def trace(frame, event, _):
        nonlocal has_child
        has_child |= frame.f_code.co_name == "_execute_child"
        if frame.f_code.co_filename not in (processes.__file__, run.__file__):
            return None
        if has_child and event == "line" and next(lines) == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)


def has_no_orphans():
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def kill_at_each_line():
    """This process adopts the orphans, so none can hide. Return the number of workers that it killed."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    script = shell.fill("true", {})
    try:
        for line in count(1):
            worker = get_context("fork").Process(target=lambda: (die_at(line), run_script("shell", script, Listener())))  # noqa: B023
            worker.start()
            worker.join()
            if worker.exitcode != -signal.SIGKILL:
                assert worker.exitcode == 0
                wait_for(has_no_orphans, 20, "the killed workers' processes to end")
                return line - 1
    finally:
        for orphan in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                orphan.kill()


@pytest.mark.parametrize("trusted", [False, True])
def test_no_process_is_left(installation, settings, monkeypatch, tmp_path, trusted):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    if trusted:
        settings.BWRAP, settings.TRUST_SCRIPTS = None, True
    with ProcessPoolExecutor(1, get_context("fork")) as keeper:
        assert keeper.submit(kill_at_each_line).result(120) > 10
