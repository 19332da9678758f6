"""A Celery worker: one main process, and the worker processes that it forks."""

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
    """A consumer that retries Redis at a fixed, short interval. Celery's default waits up to half a minute."""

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


def run(queue: str, processes: int) -> None:
    prepare()
    # Celery's `include` would put the current folder on the path.
    import_module("tasks.execution.worker.celery_tasks").warm_up()
    connections.close_all()
    consume(queue, "prefork", processes, "Worker ready")


def prepare() -> None:
    """Raise if this process does not match the installation, and configure Celery's logging."""
    with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as database:
        stamp.check(database)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # a receiver makes Celery leave logging alone
    warnings.filterwarnings("ignore", category=SecurityWarning)  # root with pickle, which is not accepted


def consume(queue: str, pool: str, concurrency: int, greeting: str) -> None:
    """Run the tasks of one queue until the process is told to stop."""
    facts = {"pool": queue, "slots": concurrency, "version": settings.VERSION}
    signals.worker_ready.connect(lambda **_: logger.info(greeting, extra=facts), weak=False)
    worker = current_app.Worker(
        queues=[queue],
        concurrency=concurrency,
        pool_cls=pool,
        consumer_cls=PromptConsumer,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    raise SystemExit(worker.exitcode)
