"""A Celery worker: one main process, and the worker processes that it forks."""

import gc
import logging
import multiprocessing
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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
from config.servers.service import die_with_parent
from tasks.models import Lease
from tasks.state import reserve, wakeups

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
    is_distributed = queue == wakeups.QUEUES[True]
    with nullcontext() if is_distributed else running_reserve():
        consume([queue, wakeups.AHEAD_QUEUES[is_distributed]], "prefork", processes, "Worker ready")


@contextmanager
def running_reserve() -> Iterator[None]:
    """Run the reserve beside this worker. It is forked, so that it shares the memory of all that has been imported."""
    parent = os.getpid()

    def run_reserve() -> None:
        die_with_parent(parent)
        current_app.steps["worker"].clear()
        settings.POOL = os.environ["TIERFLOW_POOL"] = Lease.Role.RESERVE.value
        consume([wakeups.RESERVE_QUEUE], "prefork", reserve.PROCESSES, "Reserve ready")

    def stop_without_it(**_: Any) -> None:
        # Whatever restarts this worker then restarts the reserve too.
        if not child.is_alive():
            os.kill(parent, signal.SIGTERM)

    child = multiprocessing.get_context("fork").Process(target=run_reserve)
    child.start()
    signals.worker_ready.connect(lambda sender, **_: sender.timer.call_repeatedly(2, stop_without_it), weak=False)
    signals.worker_shutting_down.connect(lambda **_: child.terminate(), weak=False)
    try:
        yield
    finally:
        child.terminate()
        child.join()


def prepare() -> None:
    """Raise if this process does not match the installation, and configure Celery's logging."""
    with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as database:
        stamp.check(database)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # a receiver makes Celery leave logging alone
    warnings.filterwarnings("ignore", category=SecurityWarning)  # root with pickle, which is not accepted


def consume(queues: list[str], pool: str, concurrency: int, greeting: str) -> None:
    """Run the tasks of these queues until the process is told to stop."""
    facts = {"pool": queues[0], "slots": concurrency, "version": settings.VERSION}
    signals.worker_ready.connect(lambda **_: logger.info(greeting, extra=facts), weak=False)
    # Celery asks for the same, but a process whose parent has died just before that would stay for ever.
    parent = os.getpid()
    signals.worker_process_init.connect(lambda **_: die_with_parent(parent), weak=False)
    worker = current_app.Worker(
        queues=queues,
        concurrency=concurrency,
        pool_cls=pool,
        consumer_cls=PromptConsumer,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    # A collection in a worker process would copy every page that holds what Celery has imported since the last freeze.
    signals.worker_before_create_process.connect(lambda **_: gc.freeze(), weak=False)
    worker.start()
    raise SystemExit(worker.exitcode)
