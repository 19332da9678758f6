"""Giving pages and runs the processor before queries that take long."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psycopg

from workspaces.utilities.supervision import Supervisor
from workspaces.warehouse.connections import connect_as_owner

FIRST_SECONDS = 0.5
REPEAT_SECONDS = 2
RETRY_SECONDS = 0.2
NICENESS = 15


class LowPriority(Supervisor):
    """Lowers the priority of a backend of the embedded server. This is repeated, as parallel workers come and go."""

    def __init__(self, pid: int) -> None:
        self.pid, self.due = pid, time.monotonic() + FIRST_SECONDS

    def check(self) -> None:
        if time.monotonic() < self.due:
            return
        self.due = time.monotonic() + REPEAT_SECONDS
        with suppress(psycopg.Error, OSError), connect_as_owner() as owner:
            for (pid,) in owner.execute("select pid from pg_stat_activity where %s in (pid, leader_pid)", [self.pid]):
                os.setpriority(os.PRIO_PROCESS, pid, NICENESS)
                try:
                    _lower_autogroup(pid)
                except BlockingIOError:
                    # Linux allows ten such changes a second.
                    self.due = time.monotonic() + RETRY_SECONDS


def _lower_autogroup(pid: int) -> None:
    """Each backend has its own session. Where Linux shares the processor by session, only that priority counts."""
    group = Path(f"/proc/{pid}/autogroup")
    with suppress(FileNotFoundError, PermissionError):
        if os.getsid(pid) == pid and not group.read_text().endswith(f"nice {NICENESS}\n"):
            group.write_text(str(NICENESS))
