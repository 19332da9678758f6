"""Waiting for a run to end."""

import time
from collections.abc import Callable
from typing import TypeVar

import psycopg
from django.db import OperationalError, connection

from tasks.models import Run
from tasks.state.wakeups import ENDED_CHANNEL

RECONNECT_SECONDS = 120
Result = TypeVar("Result")


def wait_for(run_id: int, on_tick: Callable[[], None] | None = None, tick_seconds: float = 0.25) -> None:
    """Wait until the run ends, even across a database restart. Inside a backfill, this returns at the next tick."""
    listening = None

    def has_ended() -> bool:
        nonlocal listening
        connection.ensure_connection()
        if listening is not connection.connection:
            listening = connection.connection
            listening.execute(f"listen {ENDED_CHANNEL}")
        if not Run.objects.filter(pk=run_id, state__in=Run.ACTIVE).exists():
            connection.connection.execute(f"unlisten {ENDED_CHANNEL}")
            return True
        if on_tick:
            on_tick()
        for notice in connection.connection.notifies(timeout=tick_seconds):
            if notice.payload == str(run_id):
                break
        return False

    while not with_reconnect(has_ended):
        pass


def with_reconnect(read: Callable[[], Result]) -> Result:
    """Call `read`, and retry for a limited time while the database is unavailable."""
    deadline = time.monotonic() + RECONNECT_SECONDS
    while True:
        try:
            return read()
        except (OperationalError, psycopg.OperationalError):
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(0.5)
