"""Files that were sent from the browser: kept while their owner looks at them, then worked on in the background."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO

import psycopg
from django.conf import settings
from django.db import connection, connections, transaction
from django.db.models import QuerySet

from workspaces.errors import Refusal
from workspaces.files.options import Progress
from workspaces.files.storage import on_disk, store
from workspaces.models import Arrival, StoredFile, User, Workspace

KEPT_FOR = timedelta(days=1)
MAX_WAITING = 10
REPORT_SECONDS = 0.3
WORK_LOCK = 6
"""With an arrival's id, an advisory lock that its thread holds. Without it the work has died."""

Work = Callable[[Path, Progress], str]
"""Returns what it did."""

logger = logging.getLogger(__name__)


@transaction.atomic
def receive(
    user: User, workspace: Workspace, environment: str, file: IO[bytes], name: str, size: int, choices: dict[str, str]
) -> Arrival:
    """Makes room by dropping what this person has left lying, beyond the latest few."""
    surplus = Arrival.objects.filter(user=user, state=Arrival.State.REVIEW).order_by("-id")[MAX_WAITING - 1 :]
    for left in surplus:
        discard(left)
    stored = store(workspace, file, name, size)
    return Arrival.objects.create(
        user=user, workspace=workspace, environment=environment, file=stored, file_name=name, choices=choices
    )


@transaction.atomic
def discard(arrival: Arrival) -> None:
    StoredFile.objects.filter(pk=arrival.file_id or 0).delete()
    Arrival.objects.filter(pk=arrival.pk).delete()


def discard_old(now: datetime) -> None:
    for left in Arrival.objects.filter(created_at__lt=now - KEPT_FOR):
        discard(left)


def start(arrival: Arrival, work: Work) -> None:
    """Returns once the work has begun. A second start meanwhile does nothing."""
    begun = threading.Event()
    threading.Thread(target=_work, args=(arrival, work, begun), daemon=True).start()
    begun.wait()


def cancel(arrival: Arrival) -> None:
    """The work notices at its next report, and rolls back."""
    _working(arrival).update(state=Arrival.State.STOPPING, message="Cancelling")


def notice_death(arrival: Arrival) -> None:
    with transaction.atomic():
        if arrival.is_busy and _locks("pg_try_advisory_xact_lock", arrival):
            message = (
                "The server stopped during the work, which is all or nothing. Look at the rows before trying again."
            )
            _working(arrival).update(state=Arrival.State.REVIEW, message=message)
            arrival.refresh_from_db()


def _working(arrival: Arrival) -> QuerySet[Arrival]:
    return Arrival.objects.filter(pk=arrival.pk, state__in=Arrival.BUSY)


def _locks(function: str, arrival: Arrival) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"select {function}(%s, %s)", [WORK_LOCK, arrival.pk])
        return bool(cursor.fetchone()[0])


def _work(arrival: Arrival, work: Work, begun: threading.Event) -> None:
    this = Arrival.objects.filter(pk=arrival.pk)
    try:
        beginning = {"state": Arrival.State.WORKING, "percent": 0, "message": "Opening the file"}
        is_mine = _locks("pg_try_advisory_lock", arrival) and this.filter(state=Arrival.State.REVIEW).update(
            **beginning
        )
        begun.set()
        if is_mine and arrival.file:
            with on_disk(arrival.file) as path, _reporting(arrival) as progress:
                outcome = work(path, progress)
            this.update(state=Arrival.State.DONE, percent=100, message=outcome)
            arrival.file.delete()
    except Refusal as refusal:
        this.update(state=Arrival.State.REVIEW, message=str(refusal))
    except Exception:
        logger.exception("Working on the file of arrival %s failed", arrival.pk)
        this.update(state=Arrival.State.REVIEW, message="It failed for a reason that the server's log names.")
    finally:
        begun.set()
        connections.close_all()


@contextmanager
def _reporting(arrival: Arrival) -> Iterator[Progress]:
    """On a connection of its own, as the work's transaction would hide the reports until its end."""
    statement = f"update {Arrival._meta.db_table} set message = %s, percent = %s where id = %s and state = 'working'"
    last = ("", 0.0)

    def report(activity: str, done: float) -> None:
        nonlocal last
        if activity != last[0] or time.monotonic() > last[1] + REPORT_SECONDS:
            last = (activity, time.monotonic())
            if not reporter.execute(statement.encode(), [activity, int(done * 100), arrival.pk]).rowcount:
                raise Refusal("It was cancelled, and nothing was changed.")

    with psycopg.connect(**settings.OWNER_DATABASE, autocommit=True) as reporter:
        yield report
