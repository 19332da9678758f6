"""Giving each pending event its run: a new one, or one that is still queued."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Event, Run, Schedule
from tasks.production.triggering import drafting, tell_admins
from tasks.production.triggers.changes import notice_changes
from tasks.runs.launching import Launch, at_times, draft_run, queue_runs
from tasks.state.locks import changing_run, short_transaction
from variables.dates import RunTimes
from workspaces.models import User
from workspaces.utilities.prepared import fetch

Work = tuple[date, frozenset[tuple[str, str]]]

TICK_SECONDS = 0.5
BATCH = 500
PAUSED = "The DTP was paused."
LOOP = "It came from a run that this DTP had caused, which is a loop of triggers."
WITH_PENDING_EVENTS = """
    select dtp_id from tasks_event join tasks_schedule using (dtp_id)
    where is_pending and (retry_at <= %s) is not false group by 1 order by min(id)
"""


def start_triggered(now: datetime) -> None:
    notice_changes()
    for (dtp_id,) in fetch(WITH_PENDING_EVENTS, [now]):
        start_pending(dtp_id, now)


@short_transaction()
def start_pending(dtp_id: int, now: datetime) -> None:
    """Settle the DTP's pending events. The lock on its schedule keeps out other schedulers, a pause and a save."""
    schedules = Schedule.objects.select_related("dtp__workspace", "dtp__live_version")
    if not (schedule := schedules.select_for_update(skip_locked=True, of=["self"]).filter(pk=dtp_id).first()):
        return
    pending = pending_events(dtp_id)
    if schedule.is_paused:
        drop(pending, PAUSED)
        return
    # Saving refuses the loops that it can see. One through several workspaces shows only here.
    if drop(pending.filter(causes__contains=[dtp_id]), LOOP):
        tell_admins(schedule.dtp, f"has ignored an event. {LOOP} Remove one of the triggers.")
    if not (events := [each for each in pending.order_by("pk")[:BATCH] if dtp_id not in each.causes]):
        return
    draft = None
    with drafting(schedule, now):
        draft, _ = draft_run(User.system(), schedule.dtp, Launch("prod", trigger=Run.Trigger.EVENT))
    if draft:
        schedule.problem, schedule.retry_at = "", None
        settle(draft, events)
    schedule.save(update_fields=["problem", "retry_at"])


def pending_events(dtp_id: int) -> QuerySet[Event]:
    return Event.objects.filter(dtp=dtp_id, is_pending=True)


def drop(events: QuerySet[Event], reason: str) -> int:
    return events.update(is_pending=False, dropped=reason)


def forget_dropped(now: datetime) -> None:
    """Remove old events that got no run. The others are removed with their runs."""
    cutoff = now - timedelta(days=settings.RETENTION_DAYS)
    Event.objects.filter(run=None, is_pending=False, noticed_at__lt=cutoff).delete()


def settle(draft: Run, events: Sequence[Event]) -> None:
    """Give the events one run for each business date and set of parameters."""
    declared = next(iter(snapshots_by_code(draft.snapshots).values())).summary["parameters"]
    drafts, ids = dict[Work, Run](), defaultdict(list)
    for event in events:
        run = at_times(draft, RunTimes.at(event.scheduled_at.replace(microsecond=0), draft.timezone))
        run.parameters = {name: text for name, text in event.parameters.items() if name in declared}
        drafts.setdefault(work_of(run), run)
        ids[work_of(run)].append(event.pk)
    queued = draft.dtp.runs.filter(
        trigger=Run.Trigger.EVENT, state=Run.State.QUEUED, started_at=None, cancel_requested=False, resumes=0
    )
    runs = {work_of(run): run for run in queued.order_by("pk") if work_of(run) in drafts and holds_back(queued, run)}
    if new := {work: run for work, run in drafts.items() if work not in runs}:
        queue_runs(list(new.values()))
    for work, run in (runs | new).items():
        Event.objects.filter(pk__in=ids[work]).update(is_pending=False, run=run)


def holds_back(queued: QuerySet[Run], run: Run) -> bool:
    """Keep the run from beginning until this transaction ends, and return whether it is still queued."""
    with changing_run(run.pk):
        return queued.filter(pk=run.pk).exists()


def work_of(run: Run) -> Work:
    return run.business_date, frozenset(run.parameters.items())
