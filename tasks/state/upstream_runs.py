"""Finding the runs that must succeed before a run may start."""

from collections.abc import Sequence
from itertools import chain

from django.db.models import QuerySet

from tasks.models import Run, Schedule
from tasks.state.same_slot import covers_its_date, overrides, slot_keys, summary_of


def awaited(run: Run) -> list[tuple[str, Run | None]]:
    """Return the code of each DTP that the run still waits for, with that DTP's run if it has one."""
    return [(code, other) for code, other in needed_by(run) if not (other and other.state == Run.State.SUCCEEDED)]


def needed_by(run: Run) -> list[tuple[str, Run | None]]:
    """Return the DTP codes and runs that this run depends on.

    A held run looks them up again each time. A run in the queue keeps the runs that it follows.
    """
    if run.is_held and run.awaited_dtps:
        return [(code, upstream_run(run, code)) for code in run.awaited_dtps]
    # In a chain, the run before it has already waited for all earlier ones.
    ids = [run.previous_id] if run.previous_id else run.upstream_runs
    return [(next(iter(other.snapshots)), other) for other in Run.objects.filter(pk__in=ids).order_by("pk")]


def upstream_run(run: Run, code: str) -> Run | None:
    """Return the upstream DTP's run for the date's last slot up to this run's slot, or else for its first slot."""
    if pending_slots(run, code).exists():
        return None
    same_day = whole_runs_on_date(run).filter(dtp__code=code)
    earlier = same_day.filter(scheduled_at__lte=run.scheduled_at).order_by("-scheduled_at", "-pk")
    later = same_day.filter(scheduled_at__gt=run.scheduled_at).order_by("scheduled_at", "-pk")
    for candidate in chain(earlier.iterator(chunk_size=20), later.iterator(chunk_size=20)):
        # A run with other parameters does not do the work of a schedule.
        if not (summary_of(candidate)["cron"] and overrides(candidate)):
            repeats = repeats_of(candidate)
            in_queue = [each for each in repeats if each.is_active and not each.is_held]
            return in_queue[-1] if in_queue else latest_success(repeats) or candidate
    return None


def whole_runs_on_date(run: Run) -> QuerySet[Run]:
    same_day = Run.objects.filter(
        workspace_id=run.workspace_id, environment=run.environment, business_date=run.business_date, only=[]
    )
    return same_day.exclude(trigger=Run.Trigger.DEBUG)


def repeats_of(run: Run) -> list[Run]:
    """Return the complete runs that can replace this run, including the run itself, oldest first."""
    same_dtp = whole_runs_on_date(run).filter(dtp_id=run.dtp_id)
    found = same_dtp.filter(scheduled_at=run.scheduled_at)
    if covers_its_date(run):
        found |= same_dtp.filter(pk__gt=run.pk)
    keys = slot_keys(run)
    return [other for other in found.order_by("pk") if keys & slot_keys(other)]


def latest_success(runs: Sequence[Run]) -> Run | None:
    succeeded = (run for run in runs if run.state == Run.State.SUCCEEDED)
    return max(succeeded, key=lambda run: run.finished_at or run.created_at, default=None)


def pending_slots(run: Run, code: str) -> QuerySet[Schedule]:
    """Return the upstream DTP's schedule if it has a slot, up to this run's slot, that has no run yet."""
    return Schedule.objects.filter(dtp__workspace_id=run.workspace_id, dtp__code=code, next_at__lte=run.scheduled_at)
