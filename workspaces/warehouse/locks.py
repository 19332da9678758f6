"""Locking tables without making their readers queue behind the request, and Tierflow's own named locks."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from psycopg.errors import DeadlockDetected, LockNotAvailable

from workspaces.errors import Refusal
from workspaces.utilities.supervision import checkpoint
from workspaces.warehouse.connections import Connection

OnWait = Callable[[str], None] | None
"""A callback that receives the reason for a wait. It may raise to stop waiting."""

LOCK_WAIT_SECONDS = 120
# Each pair is a lock mode and a timeout in milliseconds. The first timeout exceeds deadlock_timeout, after which
# autovacuum releases its lock. Readers do not wait for the first mode.
AGAINST_CHANGES = ("share update exclusive", 2000)
AGAINST_READERS = ("access exclusive", 50)
MAX_LOCK_TIMEOUT_MS = 500
"""The lock timeout grows to this limit. Otherwise overlapping readers could block a change forever."""


def lock_name(owner: Connection, name: str) -> None:
    """Take a named lock until the transaction ends.

    It is a row that no login may touch. An advisory lock would not do, because any login can take any of those.
    """
    # The first start takes a lock before it has installed anything.
    owner.execute("create schema if not exists tierflow; create table if not exists tierflow.locks (name text unique)")
    owner.execute("insert into tierflow.locks values (%s) on conflict (name) do update set name = %s", [name, name])


def lock_against_changes(owner: Connection, tables: Collection[str], on_wait: OnWait = None) -> None:
    """Lock the tables against other changes.

    GRANT needs this too, because it would make a concurrent TRUNCATE or GRANT fail.
    """
    _lock(owner, tables, *AGAINST_CHANGES, on_wait)


def lock_against_readers(owner: Connection, tables: Collection[str], on_wait: OnWait = None) -> None:
    lock_against_changes(owner, tables, on_wait)
    _lock(owner, tables, *AGAINST_READERS, on_wait)


@contextmanager
def waiting_at_most(owner: Connection, milliseconds: int = AGAINST_CHANGES[1]) -> Iterator[None]:
    """Run the block in a transaction or a savepoint, and with its own timeout for each lock."""
    with owner.transaction():
        [(previous,)] = owner.execute("show lock_timeout")
        owner.execute(f"set local lock_timeout = {milliseconds}")
        yield
        owner.execute("select set_config('lock_timeout', %s, true)", [previous])


def _lock(owner: Connection, tables: Collection[str], mode: str, timeout: int, on_wait: OnWait) -> None:
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    names = ", ".join(sorted(tables)[:3]).replace('"', "")
    while tables:
        try:
            with waiting_at_most(owner, timeout):
                owner.execute(f"lock table {', '.join(tables)} in {mode} mode")
            return
        except (LockNotAvailable, DeadlockDetected):
            if time.monotonic() > deadline:
                raise Refusal(
                    f"A query or a run has been using {names} for over {LOCK_WAIT_SECONDS} seconds, so nothing was "
                    "changed. Try again when it has ended."
                ) from None
            checkpoint()
            if on_wait:
                on_wait(f"Waits for a query or a run that is using {names}.")
            time.sleep(0.25)
            timeout = max(timeout, min(timeout + 50, MAX_LOCK_TIMEOUT_MS))
