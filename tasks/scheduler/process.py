"""The scheduler process, which forwards wake-ups to the workers and runs the periodic jobs."""

import logging
import select
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psycopg
import redis
from django import db
from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from tasks.alerts import sending
from tasks.alerts.notices import notify_of_missed_deadline
from tasks.debug.copies import expire_copies
from tasks.execution.process.worker_process import DATABASE_ERRORS
from tasks.execution.worker.caches import forget_runs
from tasks.models import Lease
from tasks.production import triggering
from tasks.production.deadlines import check_deadlines
from tasks.production.overdue import review_held_runs
from tasks.production.retention import remove_expired
from tasks.production.triggers import files, starting
from tasks.scheduler import sweep
from tasks.scheduler.disk_guard import GUARD_SECONDS, DiskGuard
from tasks.scheduler.fair_share import share_workers
from tasks.scheduler.jobs import resend_lost_jobs, send_jobs
from tasks.state import wakeups
from tasks.state.leases import OwnLease
from tasks.state.locks import worker_connection
from tasks.testing.running import discard_test_runs
from variables import grants
from workspaces import jobs
from workspaces.columnar import copies
from workspaces.locking.turns import WAKE_CHANNEL
from workspaces.sources.connectors.spark import tidy_exchanges

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 1
SHARE_SECONDS = 0.34
"""How often the scheduler looks whether messages wait."""
STORES = files.StoreWatcher()

PERIODIC_JOBS: list[tuple[float, Callable[[], object]]] = [
    (triggering.TICK_SECONDS, lambda: triggering.start_due(timezone.now())),
    (starting.TICK_SECONDS, lambda: starting.start_triggered(timezone.now())),
    (files.TICK_SECONDS, lambda: STORES.poll(timezone.now())),
    (20, lambda: check_deadlines(timezone.now(), notify_of_missed_deadline)),
    (3600, lambda: starting.forget_dropped(timezone.now())),
    (300, lambda: review_held_runs(timezone.now())),
    (2, sweep.end_stalled_sessions),
    (GUARD_SECONDS, DiskGuard().check),
    (60, sweep.remove_old_leases_and_receipts),
    (60, lambda: grants.sweep(timezone.now())),
    (3600, lambda: call_command("clearsessions")),
    (2, lambda: sending.send_due(timezone.now())),
    (3600, lambda: sending.forget_old(timezone.now())),
    (3600, lambda: remove_expired(timezone.now())),
    (600, lambda: expire_copies(timezone.now())),
    (30, lambda: discard_test_runs(timezone.now())),
    (600, copies.tidy),
    (3600, tidy_exchanges),
]
"""Each job has its own thread, so a slow one delays no other.

Intervals follow the clock: 60 means every full minute.
"""


def run_forever() -> None:
    for seconds, job in PERIODIC_JOBS:
        threading.Thread(target=repeat, args=(seconds, job), daemon=True).start()
    relay = Relay()
    while True:
        try:
            relay.listen()
        except Exception as error:
            logger.warning("The scheduler is restarting: %s", error, exc_info=not isinstance(error, DATABASE_ERRORS))
            db.connection.close()
            forget_runs()
            time.sleep(0.5)


def repeat(seconds: float, job: Callable[[], object]) -> None:
    while True:
        time.sleep(seconds - time.time() % seconds)
        try:
            job()
        except Exception as error:
            logger.warning(
                "A periodic job failed and will be retried: %s", error, exc_info=not isinstance(error, DATABASE_ERRORS)
            )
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
            listener.execute(f"listen {WAKE_CHANNEL}; listen {jobs.CHANNEL}")
            while True:
                self.lease.keep()
                sweep.sweep(self.queued_work)
                resend_lost_jobs(self.redis)
                due = time.monotonic() + SWEEP_SECONDS
                while time.monotonic() < due:
                    self.forward_notifications(listener, min(due, time.monotonic() + SHARE_SECONDS))
                    with suppress(redis.RedisError):
                        share_workers(self.redis)

    def forward_notifications(self, listener: psycopg.Connection, until: float) -> None:
        while (left := until - time.monotonic()) > 0:
            # psycopg's own wait wakes ten times a second.
            select.select([listener], [], [], left)
            notices = list(listener.notifies(timeout=0))
            if woken := {int(notice.payload) for notice in notices if notice.channel == WAKE_CHANNEL}:
                sweep.forward_wakeups(sorted(woken))
            send_jobs(notice.payload for notice in notices if notice.channel == jobs.CHANNEL)

    def queued_work(self) -> set[tuple[int, bool]] | None:
        """Return the runs and pools that have a message in Redis, or None if Redis is unavailable."""
        try:
            return {
                (run_id, pool)
                for pool, queue in wakeups.QUEUES.items()
                for run_id in wakeups.runs_in(self.redis.lrange(queue, 0, -1))
            }
        except redis.RedisError:
            return None
