"""Waiting for a run to end."""

import time
from collections.abc import Callable

import psycopg
from django.db import OperationalError, connection

from tasks.execution.dispatch import ENDED_CHANNEL
from tasks.models import Run

PATIENCE_SECONDS = 120


def wait_for(run_id: int, on_tick: Callable[[], None] | None = None, tick_seconds: float = 1) -> None:
    """Returns the moment that the run ends, and outlasts a restart of the database."""
    away_since = None
    while True:
        try:
            with connection.cursor() as cursor:
                cursor.execute(f"listen {ENDED_CHANNEL}")
            while Run.objects.filter(pk=run_id, state__in=Run.ACTIVE).exists():
                away_since = None
                if on_tick:
                    on_tick()
                list(connection.connection.notifies(timeout=tick_seconds, stop_after=1))
            with connection.cursor() as cursor:
                cursor.execute(f"unlisten {ENDED_CHANNEL}")
            return
        except (OperationalError, psycopg.OperationalError):
            away_since = away_since or time.monotonic()
            if time.monotonic() - away_since > PATIENCE_SECONDS:
                raise
            connection.close()
            time.sleep(0.5)
