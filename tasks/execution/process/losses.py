"""Deciding when a step that keeps losing its attempts is stopped, and which step made PostgreSQL crash.

When a backend dies, PostgreSQL ends all the others, and each of them first warns its client. So the one connection
that closes without a word, while the worker's other connection gets the warning, is the one whose backend died.
"""

import select
import time
from contextlib import suppress
from typing import NamedTuple

import psycopg
from psycopg.errors import CrashShutdown

from tasks.runs.context import RunContext
from tasks.state.steps import Claim
from workspaces.warehouse.connections import Connection, connect_as_owner

MAX_LOSSES = 25
MAX_CRASHES = 3
WARNING_SECONDS = 5
RECOVERY_SECONDS = 600
CRASHES = """
    select count(*) filter (where step_name = %(name)s), count(*) filter (where step_name <> %(name)s)
    from tierflow.crashes where crashed_at > %(since)s
"""


class Losses(NamedTuple):
    crashes: int
    """The number of times that PostgreSQL crashed because the step's own backend died."""
    unexplained: int
    """The number of lost attempts, apart from those that a step is known to have caused by a crash."""

    @classmethod
    def of(cls, context: RunContext, claim: Claim, lost: int) -> "Losses":
        if not lost:
            return cls(0, 0)
        with connect_as_owner() as owner:
            since = context.run.created_at
            [(own, others)] = owner.execute(CRASHES, {"name": _step_name(context, claim), "since": since})
        return cls(own, max(0, lost - own - others))

    @property
    def reason_to_stop(self) -> str:
        if self.crashes >= MAX_CRASHES:
            return (
                f"It made PostgreSQL crash {self.crashes} times, so it is not run again. It changed nothing. "
                "The usual cause is a query that takes all the server's memory: look for a missing join condition, "
                "or process fewer rows at once."
            )
        if self.unexplained > MAX_LOSSES:
            return f"Its worker or its connection was lost {self.unexplained} times in a row."
        return ""


def server_has_crashed(witness: Connection) -> bool:
    """Return whether an idle connection gets the warning that another backend has died."""
    codes: list[str | None] = []

    def note(notice: psycopg.errors.Diagnostic) -> None:
        codes.append(notice.sqlstate)

    witness.add_notice_handler(note)
    with suppress(psycopg.OperationalError):
        listener = select.poll()
        listener.register(witness, select.POLLIN)
        while not codes and listener.poll(WARNING_SECONDS * 1000):
            witness.pgconn.consume_input()
            witness.pgconn.is_busy()  # This parses what has arrived.
    witness.remove_notice_handler(note)
    return CrashShutdown.sqlstate in codes


def record_crash(context: RunContext, claim: Claim) -> None:
    """Record that this step's backend died, as soon as PostgreSQL has recovered."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while time.monotonic() < deadline:
        with suppress(psycopg.OperationalError), connect_as_owner() as owner:
            owner.execute("insert into tierflow.crashes (step_name) values (%s)", [_step_name(context, claim)])
            return
        time.sleep(0.05)


def _step_name(context: RunContext, claim: Claim) -> str:
    return f"{claim.run_id}/{context.run.resumes}/{claim.parent_id}/{claim.pass_number}/{claim.position}"
