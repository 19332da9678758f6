"""Runs that must succeed before another may start."""

from django.db.models import Q

from tasks.execution.dispatch import wake
from tasks.models import Run, Step


def awaited(run: Run) -> list[tuple[str, Run | None]]:
    """For each DTP that holds the run up: its code, and its run where there is one yet."""
    found: list[tuple[str, Run | None]] = []
    if run.previous_id and (previous := Run.objects.get(pk=run.previous_id)).state != Run.State.SUCCEEDED:
        found.append((next(iter(previous.snapshots)), previous))
    for code in run.awaited_dtps:
        same_day = Run.objects.filter(
            workspace_id=run.workspace_id, environment=run.environment, business_date=run.business_date, dtp__code=code
        ).exclude(trigger=Run.Trigger.DEBUG)
        # A run of a few chosen activities does not stand for the day, unless it is part of a backfill.
        same_day = same_day.filter(Q(only=[]) | Q(trigger=Run.Trigger.BACKFILL))
        latest = same_day.filter(scheduled_at__lte=run.scheduled_at).order_by("-scheduled_at", "-id").first()
        if latest and latest.is_active:
            found.append((code, latest))
        elif not (latest and latest.state == Run.State.SUCCEEDED):
            since = (
                same_day.filter(scheduled_at__gte=latest.scheduled_at) | same_day.filter(id__gt=latest.pk)
                if latest
                else same_day
            )
            if not since.filter(state=Run.State.SUCCEEDED).exists():
                found.append((code, latest))
    return found


def release_followers(run: Run) -> None:
    """Let the runs that may have waited for this one look again. Call it while changing the queue."""
    same_day = Q(
        workspace_id=run.workspace_id,
        business_date=run.business_date,
        awaited_dtps__contains=[next(iter(run.snapshots))],
    )
    held = list(
        Run.objects.filter(Q(previous=run) | same_day, is_held=True, state=Run.State.QUEUED).values_list(
            "pk", flat=True
        )
    )
    if held:
        Step.objects.filter(run__in=held, code="", parent=None, state=Step.State.WAITING).update(state=Step.State.READY)
    for run_id in held:
        wake(run_id)
