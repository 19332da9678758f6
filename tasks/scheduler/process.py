"""The scheduler process: it passes wake-ups on to the workers at once, and does whatever needs a timer."""

import logging
import select
import threading
import time
from collections.abc import Callable

import psycopg
import redis
from django import db
from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from tasks.alerts import sending
from tasks.debug.copies import expire_copies
from tasks.execution.process.worker_process import DATABASE_ERRORS
from tasks.execution.worker.caches import forget_runs
from tasks.models import Lease
from tasks.production import triggering
from tasks.production.overdue import review_held_runs
from tasks.production.retention import remove_expired
from tasks.scheduler import sweep
from tasks.state import wakeups
from tasks.state.leases import OwnLease
from tasks.state.locks import worker_connection
from variables import grants
from workspaces.locking.turns import WAKE_CHANNEL

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 1

CHORES: list[tuple[float, Callable[[], object]]] = [
    (triggering.TICK_SECONDS, lambda: triggering.start_due(timezone.now())),
    (300, lambda: review_held_runs(timezone.now())),
    (2, sweep.end_stalled_sessions),
    (60, sweep.clear_away),
    (60, lambda: grants.sweep(timezone.now())),
    (3600, lambda: call_command("clearsessions")),
    (2, lambda: sending.send_due(timezone.now())),
    (3600, lambda: sending.forget_old(timezone.now())),
    (3600, lambda: remove_expired(timezone.now())),
    (600, lambda: expire_copies(timezone.now())),
]
"""Each has its own thread, so a slow one delays no other. They keep to the clock: 60 seconds means on the minute."""


def run_forever() -> None:
    for seconds, chore in CHORES:
        threading.Thread(target=repeat, args=(seconds, chore), daemon=True).start()
    relay = Relay()
    while True:
        try:
            relay.listen()
        except Exception as error:
            logger.warning("The scheduler starts over: %s", error, exc_info=not isinstance(error, DATABASE_ERRORS))
            db.connection.close()
            forget_runs()
            time.sleep(0.5)


def repeat(seconds: float, chore: Callable[[], object]) -> None:
    while True:
        time.sleep(seconds - time.time() % seconds)
        try:
            chore()
        except Exception as error:
            logger.warning("A chore will be tried again: %s", error, exc_info=not isinstance(error, DATABASE_ERRORS))
            db.connection.close()
        if seconds > 10:
            db.connection.close()


class Relay:
    def __init__(self) -> None:
        self.redis = redis.Redis.from_url(settings.REDIS_URL, socket_timeout=2, socket_connect_timeout=2)
        self.lease = OwnLease(Lease.Role.SCHEDULER)

    def listen(self) -> None:
        worker_connection()
        with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as listener:
            listener.execute(f"listen {WAKE_CHANNEL}")
            while True:
                self.lease.keep()
                sweep.sweep(self.queued_work)
                due = time.monotonic() + SWEEP_SECONDS
                while (left := due - time.monotonic()) > 0:
                    # psycopg's own wait wakes ten times a second.
                    select.select([listener], [], [], left)
                    if woken := {int(notice.payload) for notice in listener.notifies(timeout=0)}:
                        sweep.pass_on(sorted(woken))

    def queued_work(self) -> set[tuple[int, bool]] | None:
        """The runs and pools that have a message in Redis, or None while it is away."""
        try:
            return {
                (run_id, pool)
                for pool, queue in wakeups.QUEUES.items()
                for run_id in wakeups.runs_in(self.redis.lrange(queue, 0, -1))
            }
        except redis.RedisError:
            return None
