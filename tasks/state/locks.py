"""The lock under which a run's steps change, and the settings of the connections that change them most."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import psycopg
from django.db import connection, transaction

from workspaces.locking.turns import idle_timeout
from workspaces.utilities.prepared import fetch

# Commits are asynchronous, as the receipt is a step's durable record: both databases share one write-ahead log, so the
# receipt's commit also flushes earlier states. Plans are not cached by default, as one made for a nearly empty table
# would scan it when it is large. The timeout stops a frozen worker from keeping a run's lock.
WORKER_SETTINGS = """
    set synchronous_commit = off;
    set plan_cache_mode = force_custom_plan;
    set jit = off;
    set idle_in_transaction_session_timeout = '{timeout}';
"""


@contextmanager
def changing_run(run_id: int) -> Iterator[None]:
    """Open a transaction under the lock that steps.sql takes. Take it before the queue's lock, never after."""
    with transaction.atomic(savepoint=False):
        fetch("select pg_advisory_xact_lock(2, %s::int)", [run_id])
        yield


@contextmanager
def short_transaction() -> Iterator[None]:
    """Open a transaction for rows that other schedulers skip while they are locked. A frozen process loses them."""
    with transaction.atomic():
        fetch("select set_config('idle_in_transaction_session_timeout', %s, true)", [idle_timeout()])
        yield


def worker_connection() -> psycopg.Connection[Any]:
    """Return Django's connection with a worker's settings. Call it outside any transaction, which could undo them."""
    connection.ensure_connection()
    return with_worker_settings(connection.connection)


@lru_cache(maxsize=1)
def with_worker_settings(raw: psycopg.Connection[Any]) -> psycopg.Connection[Any]:
    raw.execute(WORKER_SETTINGS.format(timeout=idle_timeout()))
    return raw
