"""Continuing a backfill as a whole, after a date has failed or the backfill was cancelled."""

from django.db import transaction
from django.db.models import F, Func, Value

from tasks.models import Backfill, Run
from tasks.production.backfills import current_run, require_may_run
from tasks.runs.resuming import resume, take_todays_code, update_later_dates
from tasks.state.admission import release
from tasks.state.runs import hold_again
from tasks.state.same_slot import slot_keys
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.locking.turns import changing_queue
from workspaces.models import User
from workspaces.permissions import Action, require


def resume_backfill(actor: User, backfill: Backfill, current: bool = False, keep_results: bool = False) -> None:
    """Run the dates that have not succeeded. The options are those of `resume`."""
    require(actor, Action.RUN, backfill)
    name = f"backfill {backfill} of {backfill.dtp}"
    with audit.recording_refusals(actor, "run.refuse", name, backfill.workspace), transaction.atomic():
        audit.record(actor, "backfill.resume", name, backfill.workspace)
        queue_stopped_dates(actor, backfill, current, keep_results)


def queue_stopped_dates(actor: User, backfill: Backfill, current: bool, keep_results: bool) -> None:
    Backfill.objects.select_for_update(no_key=True).get(pk=backfill.pk)
    stopped = backfill.runs.filter(state__in=(Run.State.FAILED, Run.State.CANCELLED))
    if not (first := stopped.order_by("pk").first()):
        raise Refusal(f"No date of backfill {backfill} has failed or been cancelled, so there is nothing to resume.")
    require_may_run(actor, stopped)
    hold_again(stopped.filter(started_at=None, pk__gt=first.pk), actor)
    while (run := current_run(backfill)) and not run.is_active and (repeat := successful_repeat(run)):
        replace_in_chain(run, repeat)
    if run and not run.is_active:
        resume(actor, run, current, keep_results=keep_results)
    elif run and current:
        take_todays_code(run)
        update_later_dates(run, run.pk)
    with changing_queue():
        release(backfill.runs.filter(previous__state=Run.State.SUCCEEDED))


def successful_repeat(run: Run) -> Run | None:
    """Return a later run outside the backfill that has done this run's work, as Run again does."""
    same = run.dtp.runs.filter(environment=run.environment, business_date=run.business_date, only=run.only)
    later = same.filter(pk__gt=run.pk, backfill=None, state=Run.State.SUCCEEDED).exclude(trigger=Run.Trigger.DEBUG)
    return next((other for other in later.order_by("-pk") if slot_keys(other) & slot_keys(run)), None)


def replace_in_chain(run: Run, repeat: Run) -> None:
    """Let the repeat stand for the run, so that the date's rows are not written twice."""
    others = Run.objects.filter(backfill=run.backfill_id)
    others.filter(previous=run).update(previous=repeat)
    replaced = Func(F("upstream_runs"), Value(run.pk), Value(repeat.pk), function="array_replace")
    others.filter(upstream_runs__contains=[run.pk]).update(upstream_runs=replaced)
    Run.objects.filter(pk=repeat.pk).update(backfill=run.backfill_id)
    Run.objects.filter(pk=run.pk).update(backfill=None)
