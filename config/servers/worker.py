"""A Celery worker: one main process, and one child process for each slot."""

import logging
import warnings
from importlib import import_module
from typing import Any

import psycopg
from celery import current_app, signals
from celery.exceptions import SecurityWarning
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from django.conf import settings
from django.db import connections

from config import stamp

logger = logging.getLogger(__name__)

RECONNECT_SECONDS = 0.25


class PromptConsumer(Consumer):  # type: ignore[misc]
    """Celery's own waits longer after each failed attempt to reach Redis, up to half a minute."""

    def ensure_connected(self, connection: Any) -> Any:
        def report(error: Exception, interval: float) -> None:
            if not interval:
                logger.warning("Waiting for Redis: %s", error)

        return connection.ensure_connection(
            report,
            interval_start=0,
            interval_step=RECONNECT_SECONDS,
            interval_max=RECONNECT_SECONDS,
            callback=maybe_shutdown,
        )


def run(queue: str, slots: int) -> None:
    with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as database:
        stamp.check(database)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # a receiver makes Celery leave logging alone
    warnings.filterwarnings("ignore", category=SecurityWarning)  # root with pickle, which is not accepted
    # Celery's `include` would put the current folder on the path.
    import_module("tasks.execution.worker.celery_tasks").warm_up()
    connections.close_all()
    facts = {"pool": queue, "slots": slots, "version": settings.VERSION}
    signals.worker_ready.connect(lambda **_: logger.info("Worker ready", extra=facts), weak=False)
    worker = current_app.Worker(
        queues=[queue],
        concurrency=slots,
        pool_cls="prefork",
        consumer_cls=PromptConsumer,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    raise SystemExit(worker.exitcode)
