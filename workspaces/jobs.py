"""Background jobs: long work that a page starts, with progress and cancelling.

A job's row contains all of its state. Starting it sends a NOTIFY, which the scheduler turns into a Celery message for
the jobs service. Jobs never run in a worker process: a job may wait for its turn behind a run that needs that process.
To add a kind of job, subclass the model Job.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.apps import apps
from django.conf import settings
from django.db import connection, connections, transaction
from django.db.models import QuerySet
from django.utils.module_loading import import_string

from workspaces.errors import Refusal
from workspaces.files.options import Progress
from workspaces.models.job import Job

logger = logging.getLogger(__name__)

CHANNEL = "tierflow_job"
QUEUE = "jobs"
TASK = "job"
REPORT_SECONDS = 0.3
WAITING = "Waiting for other loads or exports to end"
CANCELLED = "It was cancelled, and nothing was changed."
INTERRUPTED = "The server stopped during the work, which is all or nothing. Check the result before you try again."
FAILED = "An unexpected error occurred. The server's log has the details."


@transaction.atomic
def start(job: Job, arguments: dict[str, Any]) -> None:
    """Queue the job, unless it has already been started."""
    queued = {"state": Job.State.QUEUED, "percent": 0, "message": "Waiting for a worker", "arguments": arguments}
    if _row(job).filter(state=Job.State.REVIEW).update(**queued):
        _call("pg_notify", CHANNEL, _reference(job))


def cancel(job: Job) -> None:
    """Cancel a queued job at once. A running job rolls back when it next reports its progress."""
    _row(job).filter(state=Job.State.QUEUED).update(state=Job.State.REVIEW, message=CANCELLED)
    _row(job).filter(state__in=Job.RUNNING).update(state=Job.State.STOPPING, message="Cancelling")


def recover_if_interrupted(job: Job) -> None:
    """Give a job back to its owner if its process has died. It is not repeated, because it may have committed."""
    with transaction.atomic():
        if job.state in Job.RUNNING and _call("pg_try_advisory_xact_lock", job.lock_class, job.pk):
            _row(job).filter(state__in=Job.RUNNING).update(state=Job.State.REVIEW, message=INTERRUPTED)
            job.refresh_from_db()


def queued() -> list[str]:
    """Return the references of the jobs that wait for the jobs service."""
    kinds = [model for model in apps.get_models() if issubclass(model, Job)]
    waiting = (kind._default_manager.filter(state=Job.State.QUEUED).order_by("pk") for kind in kinds)
    return [_reference(job) for jobs in waiting for job in jobs]


def perform(reference: str) -> None:
    """Run a job if it is still queued, so that a repeated message does nothing."""
    label, _, pk = reference.partition(":")
    try:
        job = apps.get_model(label)._default_manager.filter(pk=pk).first()
        if job and _call("pg_try_advisory_lock", job.lock_class, job.pk) and _take_places(job):
            _run(job)
    finally:
        # This also releases the locks.
        connections.close_all()


def _take_places(job: Job) -> bool:
    """Return whether the job may run now. If not, it stays queued, and the scheduler sends it again."""
    with connection.cursor() as cursor:
        if all(quota.take(cursor) for quota in job.quotas()):
            return True
    _row(job).filter(state=Job.State.QUEUED).exclude(message=WAITING).update(message=WAITING)
    return False


def _run(job: Job) -> None:
    if not _row(job).filter(state=Job.State.QUEUED).update(state=Job.State.WORKING, message="Starting"):
        return
    try:
        job.refresh_from_db()
        with _reporting(job) as progress:
            report = import_string(job.function)(job, progress)
        _row(job).update(state=Job.State.DONE, percent=100, message=report)
    except Refusal as refusal:
        _row(job).update(state=Job.State.REVIEW, message=str(refusal))
    except Exception:
        logger.exception("The job %s failed", _reference(job))
        _row(job).update(state=Job.State.REVIEW, message=FAILED)


@contextmanager
def _reporting(job: Job) -> Iterator[Progress]:
    """Report progress on a separate connection, because the job's transaction would hide it until the commit."""
    statement = f"update {job._meta.db_table} set message = %s, percent = %s where id = %s and state = 'working'"
    last = ("", 0.0)

    def report(activity: str, done: float) -> None:
        nonlocal last
        if activity != last[0] or time.monotonic() > last[1] + REPORT_SECONDS:
            last = (activity, time.monotonic())
            if not reporter.execute(statement.encode(), [activity, int(done * 100), job.pk]).rowcount:
                raise Refusal(CANCELLED)

    with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as reporter:
        yield report


def _reference(job: Job) -> str:
    return f"{job._meta.label}:{job.pk}"


def _row(job: Job) -> QuerySet[Job]:
    return type(job)._default_manager.filter(pk=job.pk)


def _call(function: str, *arguments: str | int) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(f"select {function}(%s, %s)", arguments)
        return cursor.fetchone()[0]
