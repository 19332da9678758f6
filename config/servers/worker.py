"""A Celery worker: one main process, and one child process for each slot."""

import os
import sys

from celery import signals
from django.db import connections

from config.celery import app
from config.servers.part import die_with_parent


def run(queue: str, slots: int) -> None:
    main = os.getpid()
    signals.setup_logging.connect(lambda **_: None, weak=False)  # a receiver makes Celery leave logging alone
    signals.worker_process_init.connect(lambda **_: die_with_parent(main), weak=False)
    os.environ["C_FORCE_ROOT"] = "1"
    connections.close_all()
    worker = app.Worker(
        queues=[queue],
        concurrency=slots,
        pool_cls="prefork",
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    sys.exit(worker.exitcode)
