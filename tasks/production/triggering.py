"""Creating the runs for slots that are due. The current time is passed in."""

import heapq
import logging
from datetime import datetime, timedelta
from itertools import chain, islice, takewhile

from django.db import OperationalError, connection, transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from psycopg.errors import LockNotAvailable

from tasks.models import Run, Schedule
from tasks.runs.launching import Launch, at_times, draft_run, queue_runs
from variables.cron import slots_after
from variables.dates import RunTimes
from workspaces.accounts.notifications import notify
from workspaces.accounts.role_holders import all_admins
from workspaces.errors import Refusal
from workspaces.models import User

logger = logging.getLogger(__name__)

TICK_SECONDS = 5
"""One tick falls on each whole minute, as slots do. The other ticks retry what could not start then."""
BATCH = 20
"""The batch is small, so that the first of many due runs does not wait for the last."""
RETRY = timedelta(seconds=90)
SCHEDULERS_LOCK = (1, 1)


def start_due(now: datetime, schedules: QuerySet[Schedule] | None = None) -> None:
    """Start all due slots. A run and the move to the next slot commit together, so each slot gets exactly one run."""
    due = (Schedule.objects.all() if schedules is None else schedules).filter(next_at__lte=now)
    due = due.filter(Q(retry_at=None) | Q(retry_at__lte=now))
    while due.exists() and start_batch(due, now):
        pass


@transaction.atomic
def start_batch(due: QuerySet[Schedule], now: datetime) -> bool:
    """Start the earliest slots across all schedules, so that they keep their order after an outage."""
    with connection.cursor() as cursor:
        # One scheduler at a time keeps that order. A DTP that is being saved must not hold up the others.
        cursor.execute("select pg_advisory_xact_lock(%s, %s); set local lock_timeout = '200ms'", SCHEDULERS_LOCK)
        earliest = due.select_related("dtp__workspace", "dtp__live_version").order_by("next_at")
        schedules = list(earliest.select_for_update(skip_locked=True, of=["self"])[:BATCH])
        until = (len(schedules) == BATCH and schedules[-1].next_at) or now
        system = User.system()
        prepared = [(schedule, runs_of(schedule, system, until, now)) for schedule in schedules]
        cursor.execute("set local lock_timeout to default")
    slots = heapq.merge(*(runs for _, runs in prepared), key=lambda run: run.scheduled_at.timestamp())
    runs = list(islice(slots, BATCH))
    last = {run.dtp_id: run.scheduled_at for run in runs}
    for schedule in (schedule for schedule in schedules if schedule.pk in last):
        schedule.next_at = next(slots_after(schedule.cron, schedule.timezone, last[schedule.pk]))
        schedule.problem, schedule.retry_at = "", None
    Schedule.objects.bulk_create(
        schedules, update_conflicts=True, unique_fields=["dtp"], update_fields=["next_at", "problem", "retry_at"]
    )
    # Only now can a run tell that none of its upstreams' slots is still to come.
    if runs:
        queue_runs(runs)
    return bool(schedules)


def runs_of(schedule: Schedule, system: User, until: datetime, now: datetime) -> list[Run]:
    """Return unsaved runs for the schedule's first slots. On failure, record the reason and the time to retry."""
    first = schedule.next_at or now
    try:
        with transaction.atomic():
            run, _ = draft_run(system, schedule.dtp, Launch("prod", trigger=Run.Trigger.SCHEDULE))
        slots = takewhile(until.__ge__, chain([first], slots_after(schedule.cron, schedule.timezone, first)))
        return [at_times(run, RunTimes.at(slot, schedule.timezone)) for slot in islice(slots, BATCH)]
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        schedule.retry_at = now + timedelta(seconds=1)
    except Refusal as refusal:
        postpone(schedule, str(refusal), now)
    except Exception:
        logger.exception("The schedule %s is broken.", schedule)
        postpone(schedule, "An unexpected error. The scheduler's log has the details.", now)
    return []


def postpone(schedule: Schedule, problem: str, now: datetime) -> None:
    dtp = schedule.dtp
    if problem != schedule.problem:
        text = f"The schedule of {dtp} in {dtp.workspace} cannot start. {problem}"
        notify(all_admins(dtp.workspace), text, reverse("schedule_edit", args=[dtp.pk]))
    schedule.problem, schedule.retry_at = problem, now + RETRY
