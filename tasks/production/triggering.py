"""Creating the runs for slots that are due. The current time is passed in."""

import heapq
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import chain, islice, takewhile

from django.db import OperationalError, transaction
from django.db.models import Q, QuerySet
from psycopg.errors import LockNotAvailable

from tasks.models import Dtp, Run, Schedule
from tasks.runs.launching import Launch, at_times, draft_run, queue_runs
from variables.dates import RunTimes
from workspaces.accounts.notifications import notify
from workspaces.accounts.role_holders import all_admins
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.utilities.prepared import fetch

logger = logging.getLogger(__name__)

TICK_SECONDS = 5
"""One tick falls on each whole minute, as slots do. The other ticks retry what could not start then."""
BATCH = 20
"""The batch is small, so that the first of many due runs does not wait for the last."""
RETRY = timedelta(seconds=90)
SCHEDULERS_LOCK = (1, 1)
SCHEDULE_PATH = "/dtps/{}/schedule/"
"""Workers and fast-starting commands load no URL patterns."""


def start_due(now: datetime, schedules: QuerySet[Schedule] | None = None) -> None:
    """Start all due slots. A run and the move to the next slot commit together, so each slot gets exactly one run."""
    due = (Schedule.objects.all() if schedules is None else schedules).filter(next_at__lte=now)
    due = due.filter(Q(retry_at=None) | Q(retry_at__lte=now))
    while due.exists() and start_batch(due, now):
        pass


@transaction.atomic
def start_batch(due: QuerySet[Schedule], now: datetime) -> bool:
    """Start the earliest slots across all schedules, so that they keep their order after an outage."""
    # One scheduler at a time keeps that order.
    fetch("select pg_advisory_xact_lock(%s, %s)", SCHEDULERS_LOCK)
    earliest = due.select_related("dtp__workspace", "dtp__live_version").order_by("next_at")
    schedules = list(earliest.select_for_update(skip_locked=True, of=["self"])[:BATCH])
    until = (len(schedules) == BATCH and schedules[-1].next_at) or now
    system = User.system()
    prepared = [(schedule, runs_of(schedule, system, until, now)) for schedule in schedules]
    slots = heapq.merge(*(runs for _, runs in prepared), key=lambda run: run.scheduled_at.timestamp())
    runs = list(islice(slots, BATCH))
    last = {run.dtp_id: run.scheduled_at for run in runs}
    for schedule in (schedule for schedule in schedules if schedule.pk in last):
        schedule.next_at = schedule.timetable.next_slot(last[schedule.pk])
        schedule.problem, schedule.retry_at = "", None
        if not schedule.next_at:
            tell_admins(schedule.dtp, "has no further slot. Check the workspace's calendar.")
    Schedule.objects.bulk_create(
        schedules, update_conflicts=True, unique_fields=["dtp"], update_fields=["next_at", "problem", "retry_at"]
    )
    # Only now can a run tell that none of its upstreams' slots is still to come.
    if runs:
        queue_runs(runs)
    return bool(schedules)


def runs_of(schedule: Schedule, system: User, until: datetime, now: datetime) -> list[Run]:
    """Return unsaved runs for the schedule's first slots."""
    first = schedule.next_at or now
    with drafting(schedule, now):
        run, _ = draft_run(system, schedule.dtp, Launch("prod", trigger=Run.Trigger.SCHEDULE))
        slots = takewhile(until.__ge__, chain([first], schedule.timetable.upcoming(first)))
        return [at_times(run, RunTimes.at(slot, schedule.timezone)) for slot in islice(slots, BATCH)]
    return []


@contextmanager
def drafting(schedule: Schedule, now: datetime) -> Iterator[None]:
    """Draft the runs of a locked schedule. If that fails, give it the reason and the time to retry, and go on."""
    try:
        with transaction.atomic():
            # A DTP that is being saved must not hold up the others.
            fetch("set local lock_timeout = '200ms'")
            yield
            fetch("set local lock_timeout to default")
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        schedule.retry_at = now + timedelta(seconds=1)
    except Refusal as refusal:
        postpone(schedule, str(refusal), now)
    except Exception:
        logger.exception("The schedule %s is broken.", schedule)
        postpone(schedule, "An unexpected error. The scheduler's log has the details.", now)


def postpone(schedule: Schedule, problem: str, now: datetime) -> None:
    if problem != schedule.problem:
        tell_admins(schedule.dtp, f"cannot start. {problem}")
    schedule.problem, schedule.retry_at = problem, now + RETRY


def tell_admins(dtp: Dtp, news: str) -> None:
    notify(all_admins(dtp.workspace), f"The schedule of {dtp} in {dtp.workspace} {news}", SCHEDULE_PATH.format(dtp.pk))
