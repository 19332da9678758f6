"""The first process in the sandbox. It starts the script within its limits, and outlives it."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import marshal
import os
import resource
import select
import sys
import time

from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_GRACE_SECONDS = 2


def main() -> None:
    job = marshal.loads(wire.read_body(0))
    _renumber(*job["descriptors"])
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    # Every process of the script inherits one end, so the other end shows when the last process has ended.
    liveness, liveness_end = os.pipe()
    os.set_inheritable(liveness_end, True)
    script = os.fork()
    if script:
        os.close(liveness_end)
        _supervise(script, liveness)
    os.close(liveness)
    _prepare(job)
    if job["language"] == "python":
        from .python_script import run
    else:
        from .shell_script import run
    run(job["source"], job["payload"])


def _renumber(control: int, reports: int) -> None:
    """Move the descriptors to their fixed numbers. They are copied first, as they may already use those numbers."""
    copies = {wire.CONTROL_DESCRIPTOR: os.dup(control), wire.REPORT_DESCRIPTOR: os.dup(reports)}
    os.close(control)
    os.close(reports)
    for wanted, copy in copies.items():
        os.dup2(copy, wanted)
        os.close(copy)


def _supervise(script: int, liveness: int) -> NoReturn:
    _thread.start_new_thread(_end_with_worker, ())
    # As the first process it also collects orphans.
    while (ended := os.wait())[0] != script:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    # Bash does not wait for process substitutions such as `tee >(write)`.
    if status == 0 and not select.select([liveness], [], [], _GRACE_SECONDS)[0]:
        os.write(2, b"The script left processes running. They were ended.\n")
    os._exit(status if status >= 0 else 128 - status)


def _end_with_worker() -> None:
    """Kill the script when the worker closes standard input. Without a sandbox, nothing else would notice its death."""
    os.read(0, 1)
    os.killpg(0, _signal.SIGKILL)
    os._exit(1)


def _prepare(job: dict[str, Any]) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if job["user"]:
        # The pipe is root's, and `> /dev/stderr` opens it again.
        os.fchmod(1, 0o622)
        os.setgroups([])
        os.setgid(job["user"])
        os.setuid(job["user"])
    for name, wanted in job["rlimits"].items():
        allowed = resource.getrlimit(getattr(resource, name))[1]
        value = wanted if allowed == resource.RLIM_INFINITY else min(wanted, allowed)
        resource.setrlimit(getattr(resource, name), (value, value))
    os.chdir(job["folder"])
    os.environ.update(_environment(job))
    time.tzset()
    os.write(wire.REPORT_DESCRIPTOR, wire.STARTED)


def _environment(job: dict[str, Any]) -> dict[str, str]:
    return {
        "PATH": f"{sys.executable.rpartition('/')[0]}:/usr/bin:/bin",
        "HOME": job["folder"],
        "TMPDIR": job["folder"],
        "USER": "script",
        "TZ": job["time_zone"],
        "PYTHONPATH": job["packages"] or "",
        "PYTHONUNBUFFERED": "1",
        # Numeric libraries start a thread for each core, which on a large server would exceed the limit.
        "OMP_NUM_THREADS": "4",
        "POLARS_MAX_THREADS": "4",
    }
