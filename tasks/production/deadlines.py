"""The times by which a DTP must have succeeded."""

from collections import deque
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from itertools import takewhile
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Q, QuerySet
from django.utils import timezone

from tasks.models import Deadline, Dtp, Run, Schedule
from tasks.production.triggering import SCHEDULE_PATH
from tasks.state.locks import short_transaction
from variables.dates import RunTimes
from workspaces.models import Environment

OnMissed = Callable[[Dtp, datetime, str], None]
"""Takes the DTP, the time and the path of its page. It is called in the transaction that moves the deadline on."""


def set_deadline(dtp: Dtp, document: Mapping[str, Any] | None) -> None:
    stored = Deadline.objects.select_for_update().filter(dtp=dtp).first()
    if not document:
        if stored:
            stored.delete()
        return
    deadline = stored or Deadline(dtp=dtp, since=timezone.now())
    if deadline.follow(document, dtp.workspace) or not stored:
        deadline.next_at = deadline.timetable.next_slot(timezone.now())
        deadline.save()


def check_deadlines(now: datetime, on_missed: OnMissed, deadlines: QuerySet[Deadline] | None = None) -> None:
    due = (Deadline.objects.all() if deadlines is None else deadlines).filter(next_at__lte=now)
    for pk in due.values_list("pk", flat=True):
        with short_transaction():
            same = due.filter(pk=pk).select_related("dtp__workspace").select_for_update(skip_locked=True, of=["self"])
            if deadline := same.first():
                check(deadline, now, on_missed)


def check(deadline: Deadline, now: datetime, on_missed: OnMissed) -> None:
    """Check the deadline's latest time. Earlier ones that passed during an outage get no notice of their own."""
    assert deadline.next_at
    passed = [deadline.next_at, *deque(takewhile(now.__ge__, deadline.timetable.upcoming(deadline.next_at)), 2)]
    if len(passed) > 1:
        deadline.since, deadline.had_success = passed[-2], True
    at = passed[-1]
    successes = deadline.dtp.runs.filter(
        environment=Environment.PROD, state=Run.State.SUCCEEDED, only=[], finished_at__lte=at
    ).exclude(trigger=Run.Trigger.DEBUG)
    if (wanted := runs_that_count(deadline, at)) and not successes.filter(wanted).exists():
        on_missed(deadline.dtp, at, SCHEDULE_PATH.format(deadline.pk))
    deadline.had_success = successes.filter(scheduled_at__gt=deadline.since).exists()
    deadline.since, deadline.next_at = at, deadline.timetable.next_slot(at)
    deadline.save()


def runs_that_count(deadline: Deadline, at: datetime) -> Q | None:
    """Return the condition on a run that meets the deadline, or None if no run was due."""
    if schedule := Schedule.objects.filter(dtp=deadline.dtp).exclude(cron="").first():
        for slot in deque(takewhile(at.__gt__, schedule.timetable.upcoming(deadline.since)), 1):
            day = RunTimes.at(slot, schedule.timezone).business.date()
            return Q(scheduled_at__gte=slot) | Q(business_date=day, created_at__gte=slot)
        if not deadline.dtp.triggers.exists():
            return None
    first, following = period_around(deadline, deadline.since)
    if deadline.had_success is None:
        return Q(scheduled_at__gte=first)
    # A run that comes late belongs to the deadline that it missed.
    return Q(scheduled_at__gt=deadline.since if deadline.had_success or following > at else following)


def period_around(deadline: Deadline, moment: datetime) -> tuple[datetime, datetime]:
    """Return the start of the moment's day and of the next day. For a monthly deadline, those of months."""
    zone, timetable = ZoneInfo(deadline.timezone), deadline.timetable
    day: date = moment.astimezone(zone).date()
    is_monthly = timetable.working_day or timetable.cron.split()[2] != "*"
    first = day.replace(day=1) if is_monthly else day
    following = (first + timedelta(days=31)).replace(day=1) if is_monthly else first + timedelta(days=1)
    return datetime.combine(first, time(), zone), datetime.combine(following, time(), zone)
