"""The Celery tasks. Their messages contain only ids and counts."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import shared_task
from celery.signals import worker_process_init, worker_process_shutdown

from tasks.execution.activity import maintenance
from tasks.execution.process.worker_process import DATABASE_ERRORS, this_process
from tasks.execution.worker.caches import forget_runs
from tasks.execution.worker.step_loop import work_on
from tasks.planning.analysis import analyse
from tasks.runs.fingerprints import program_digest
from tasks.schema.spec import FrozenDtp

logger = logging.getLogger(__name__)


def warm_up() -> None:
    """Build shared state before the worker processes are forked, so that their first steps are not slower."""
    FrozenDtp.model_rebuild()
    analyse("select 1")
    program_digest()
    gc.freeze()


@worker_process_init.connect
def start_worker_process(**_: Any) -> None:
    this_process()


@worker_process_shutdown.connect
def stop_worker_process(**_: Any) -> None:
    this_process().leave()


@contextmanager
def resetting_after_errors(left_to: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        this_process().abandon()
        forget_runs()
        if not isinstance(error, DATABASE_ERRORS):
            raise
        logger.warning("Left %s: %s", left_to, error)


@shared_task(name="work")
def work(run_id: int) -> None:
    with resetting_after_errors(f"run {run_id} to the sweep"):
        work_on(this_process(), run_id)


@shared_task(name="extra_work")
def extra_work(run_id: int) -> None:
    with resetting_after_errors(f"run {run_id} to the sweep"):
        work_on(this_process(), run_id, is_extra=True)


@shared_task(name="tidy")
def tidy(dataset_id: int, typology_index: int | None, changed: int, is_analysed: bool, is_published: bool) -> None:
    with resetting_after_errors(f"dataset {dataset_id} to autovacuum"):
        maintenance.vacuum_dataset(dataset_id, typology_index, changed, is_analysed, is_published)
