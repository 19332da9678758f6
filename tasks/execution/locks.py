"""Locks for changes to a run that go through the ORM."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction


@contextmanager
def changing_run(run_id: int, durable: bool = False) -> Iterator[None]:
    """A transaction under the lock that transitions.sql takes. Take it before the queue's, never after."""
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        cursor.execute(
            "select pg_advisory_xact_lock(2, %s)" + ("; set local synchronous_commit = on" * durable), [run_id]
        )
        yield
