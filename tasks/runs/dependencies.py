"""Runs that must succeed before another may start. Until then it is held: it has no turn, and its root waits."""

from collections.abc import Sequence

from django.db.models import QuerySet

from tasks.execution.dispatch import wake
from tasks.models import Run, Schedule, Step
from tasks.runs.turn import reservation_of, take_turn
from workspaces.models import Turn
from workspaces.turns import changing_queue


def awaited(run: Run) -> list[tuple[str, Run | None]]:
    """For each DTP that holds the run up: its code, and its run where there is one yet."""
    found: list[tuple[str, Run | None]] = []
    if run.previous_id:
        unfinished = Run.objects.filter(pk=run.previous_id).exclude(state=Run.State.SUCCEEDED)
        found += [(next(iter(previous.snapshots)), previous) for previous in unfinished]
    for code in run.awaited_dtps:
        found += [(code, other) for other in awaited_of(run, code)]
    # Once it is in the queue, a rerun of its upstream comes after it. Waiting for that would block both.
    return [] if found and Turn.objects.filter(run_id=run.pk).exists() else found


def awaited_of(run: Run, code: str) -> list[Run | None]:
    """Nothing once that DTP is done for the run. It needs the day's last slot up to its own, or else a later one."""
    if is_behind(run, code):
        return [None]
    same_day = Run.objects.filter(
        workspace_id=run.workspace_id, environment=run.environment, business_date=run.business_date, dtp__code=code
    ).exclude(trigger=Run.Trigger.DEBUG)
    # A run of a few chosen activities does not stand for the day.
    others = list(same_day.filter(only=[]).order_by("scheduled_at", "pk"))
    earlier = [other for other in others if other.scheduled_at <= run.scheduled_at]
    if not others or (needed := earlier[-1] if earlier else others[0]).is_active:
        return [needed if others else None]
    standing_in = (other for other in others if other.scheduled_at >= needed.scheduled_at or other.pk > needed.pk)
    return [] if any(other.state == Run.State.SUCCEEDED for other in standing_in) else [needed]


def is_behind(run: Run, code: str) -> bool:
    """Whether a slot of that DTP, up to the run's own, is about to start."""
    schedules = Schedule.objects.filter(dtp__workspace_id=run.workspace_id, dtp__code=code, problem="")
    return schedules.filter(next_at__lte=run.scheduled_at).exists()


def parked(runs: QuerySet[Run]) -> list[int]:
    """Lock the held runs that no worker has. Call it while changing the queue.

    One that is locked already is being cancelled, by someone who will want the queue next.
    """
    roots = Step.objects.filter(run__in=runs, run__is_held=True, code="", parent=None, state=Step.State.WAITING)
    locked = roots.select_related("run").select_for_update(skip_locked=True, no_key=True, of=["self", "run"])
    return [root.run_id for root in locked.only("run__id").order_by("run_id")]


def let_go(runs: Sequence[Run]) -> None:
    """Queue, in this order, those of these new or parked runs that wait for no other."""
    with changing_queue():
        free = [run for run in runs if not (run.is_held and awaited(run))]
        if held := [run.pk for run in free if run.is_held]:
            Run.objects.filter(pk__in=held).update(is_held=False)
            Step.objects.filter(run__in=held, code="", parent=None).update(state=Step.State.READY)
        for run in free:
            take_turn(run, reservation_of(run))
            wake(run.pk)


def release(runs: QuerySet[Run]) -> None:
    """Let go of those that are parked and no longer need to be. Call it while changing the queue."""
    if ids := parked(runs):
        let_go(list(Run.objects.filter(pk__in=ids).select_related("workspace").order_by("scheduled_at", "pk")))
