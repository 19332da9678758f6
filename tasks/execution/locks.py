"""Locks for changes to a run that go through the ORM."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from workspaces.prepared import fetch


@contextmanager
def changing_run(run_id: int, durable: bool = False) -> Iterator[None]:
    """A transaction under the lock that transitions.sql takes. Take it before the queue's, never after."""
    with transaction.atomic(savepoint=False):
        fetch(
            "select pg_advisory_xact_lock(2, %s::int)" + ", set_config('synchronous_commit', 'on', true)" * durable,
            [run_id],
        )
        yield
