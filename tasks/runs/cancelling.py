"""Cancelling a run."""

from django.db.models import QuerySet
from django.db.models.functions import Now

from tasks.execution.locks import changing_run
from tasks.models import Run, Step
from tasks.runs.dependencies import parked
from tasks.runs.ending import end_run
from workspaces import audit
from workspaces.models import User
from workspaces.permissions import Action, require
from workspaces.turns import changing_queue


def cancel(actor: User, run: Run) -> None:
    """Ask for the run to stop. Each slot's watchdog ends what is running, and the last to stop ends the run."""
    require(actor, Action.RUN, run)
    with changing_run(run.pk):
        if Run.objects.filter(pk=run.pk, state__in=Run.ACTIVE, cancel_requested=False).update(cancel_requested=True):
            audit.record(actor, "run.cancel", f"run {run.pk} of {run.dtp}", run.workspace)
        wind_down(run.pk)


def cancel_parked(runs: QuerySet[Run]) -> None:
    """End, all at once, those of the runs that are parked. They hold nothing, and no worker has them."""
    with changing_queue():
        ids = parked(runs)
        Step.objects.filter(run__in=ids).update(state=Step.State.CANCELLED, finished_at=Now())
        Run.objects.filter(pk__in=ids).update(
            state=Run.State.CANCELLED, cancel_requested=True, is_held=False, finished_at=Now()
        )


def wind_down(run_id: int) -> None:
    """End a cancelled run, if nothing of it is running any more."""
    with changing_run(run_id, durable=True):
        run = Run.objects.filter(pk=run_id, state__in=Run.ACTIVE, cancel_requested=True).first()
        steps = Step.objects.filter(run=run_id)
        if run is None or steps.filter(state=Step.State.RUNNING).exists():
            return
        # A run that ends holds the queue's lock while it wakes the roots of others, so that lock comes first.
        with changing_queue():
            unfinished = steps.filter(state__in=Step.UNFINISHED)
            unfinished.filter(started_at=None).update(state=Step.State.NOT_RUN)
            unfinished.update(state=Step.State.CANCELLED, finished_at=Now())
            end_run(run, Run.State.CANCELLED)
