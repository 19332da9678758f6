"""Giving pages and runs the processor before queries that take long."""

import os
import time
from contextlib import suppress

import psycopg

from workspaces.utilities.supervision import Supervisor
from workspaces.warehouse.connections import connect_as_owner

FIRST_SECONDS = 0.5
REPEAT_SECONDS = 2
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
