"""Ending held runs that would wait forever, such as when the upstream DTP never runs for their date."""

from datetime import datetime, timedelta

from django.db.models import Q

from tasks.models import Run
from tasks.state.admission import parked, release
from tasks.state.locks import changing_run
from tasks.state.runs import end_run
from tasks.state.upstream_runs import awaited, pending_slots
from workspaces.locking.turns import changing_queue

MAX_WAIT = timedelta(hours=25)
"""After this time, every slot with the run's business date has passed, even on a 25-hour day."""


def review_held_runs(now: datetime) -> None:
    """Fail held runs whose upstream will not run, so that subscribers are notified. Resumed runs keep waiting."""
    held = Run.objects.filter(state__in=Run.ACTIVE, is_held=True)
    # A finishing run skips a follower that is locked for cancelling, but that cancel may have been rolled back.
    held = held.filter(Q(previous=None) | Q(previous__state=Run.State.SUCCEEDED))
    for run in held.order_by("scheduled_at", "pk"):
        others, alone = awaited(run), held.filter(pk=run.pk)
        missing = [code for code, other in others if not (other or pending_slots(run, code).filter(problem=""))]
        if not others:
            # The slot that it expected was dropped by a pause or a new cron expression.
            with changing_queue():
                release(alone)
        elif missing and not run.resumes and now - run.created_at > MAX_WAIT:
            with changing_run(run.pk), changing_queue():
                if parked(alone):
                    fail_overdue_run(run, ", ".join(missing))


def fail_overdue_run(run: Run, upstream: str) -> None:
    error = f"{upstream} has not run for {run.business_date}. Run or backfill it for that date, and resume this run."
    end_run(run, Run.State.FAILED, error)
