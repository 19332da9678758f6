"""A schedule's backlog: its runs that have not begun, and the due slots that have no run yet."""

from collections import deque
from datetime import datetime
from itertools import takewhile

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from tasks.models import Dtp, Run, Schedule
from tasks.runs.cancelling import cancel
from tasks.state.runs import cancel_waiting
from workspaces import audit
from workspaces.models import User
from workspaces.permissions import Action, require
from workspaces.utilities.phrases import counted

BATCH = 100
"""Every workspace waits for the queue's lock while a batch is cancelled."""


def backlog_of(dtp: Dtp) -> QuerySet[Run]:
    return dtp.runs.filter(trigger=Run.Trigger.SCHEDULE, state=Run.State.QUEUED, resumes=0)


def cancel_backlog(actor: User, dtp: Dtp, keep_latest: bool = False, now: datetime | None = None) -> int:
    """Cancel the backlog, or skip to its latest slot, and return how many runs were cancelled."""
    require(actor, Action.RUN, dtp)
    has_later_slot = skip_due_slots(dtp, keep_latest, now or timezone.now())
    # The newest go first, so that none of them starts when the one before it leaves the queue.
    ids = list(backlog_of(dtp).order_by("-scheduled_at").values_list("pk", flat=True))
    ids = ids[keep_latest and not has_later_slot :]
    for start in range(0, len(ids), BATCH):
        batch = backlog_of(dtp).filter(pk__in=ids[start : start + BATCH])
        cancel_waiting(batch)
        for run in batch:
            cancel(actor, run)
    detail = counted(len(ids), "run") + ", keeping the latest slot" * keep_latest
    audit.record(actor, "schedule.cancel_backlog", dtp, dtp.workspace, detail)
    return len(ids)


@transaction.atomic
def skip_due_slots(dtp: Dtp, keep_latest: bool, now: datetime) -> bool:
    """Drop the due slots that have no run yet, except the latest if it is kept. Return whether there were any."""
    schedule = Schedule.objects.select_for_update().filter(dtp=dtp, next_at__lte=now).first()
    if not (schedule and schedule.next_at):
        return False
    if keep_latest:
        due = takewhile(now.__ge__, schedule.timetable.upcoming(schedule.next_at))
        schedule.next_at = next(iter(deque(due, maxlen=1)), schedule.next_at)
    else:
        schedule.next_at = schedule.timetable.next_slot(now)
    schedule.save(update_fields=["next_at"])
    return True
