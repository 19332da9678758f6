"""The Celery tasks. Their messages hold ids and counts alone."""

import gc
import logging
from typing import Any

from celery import shared_task
from celery.signals import worker_process_init
from django import db

from tasks.definition.freezing import snapshot_by_id
from tasks.definition.spec import FrozenDtp
from tasks.execution import frames, upkeep
from tasks.execution.context import context_of, definition_of
from tasks.execution.slot import DATABASE_ERRORS, this_slot
from tasks.execution.working import work_on
from tasks.planning.analysis import analyse

logger = logging.getLogger(__name__)


def warm_up() -> None:
    """Before the slots are forked, so that they share what it builds and no first step pays for it."""
    FrozenDtp.model_rebuild()
    analyse("select 1")
    gc.freeze()


@worker_process_init.connect
def start_slot(**_: Any) -> None:
    this_slot()


@shared_task(name="work")
def work(run_id: int) -> None:
    try:
        work_on(this_slot(), run_id)
    except BaseException as error:
        this_slot().abandon()
        # A database that crashed may have forgotten its last changes, and may give their ids out again.
        for cached in (context_of, definition_of, snapshot_by_id, frames.frame_of, frames.container_of):
            cached.cache_clear()
        if not isinstance(error, DATABASE_ERRORS):
            raise
        logger.warning("Left run %s to the sweep: %s", run_id, error)


@shared_task(name="tidy")
def tidy(dataset_id: int, typology_index: int | None, changed: int, is_analysed: bool, is_published: bool) -> None:
    try:
        upkeep.tidy(dataset_id, typology_index, changed, is_analysed, is_published)
    except DATABASE_ERRORS as error:
        db.connection.close()
        logger.warning("Left dataset %s to autovacuum: %s", dataset_id, error)
