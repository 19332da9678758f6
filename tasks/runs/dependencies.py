"""The rule about waiting: which runs must succeed before a run starts, and when it joins the queue.

A run joins the queue as soon as each run that it waits for has succeeded or is in the queue. So it stands right behind
them, ahead of whatever would overwrite their rows. Until then it is held: it has no turn, and its root waits. If one
of them does not succeed, it leaves the queue again, so it never blocks the upstream's later runs.
"""

from collections.abc import Sequence
from itertools import chain

from django.db.models import F, QuerySet

from tasks.execution.dispatch import wake
from tasks.models import Run, RunPlan, Schedule, Step
from tasks.runs.same_slot import covers_its_date, overrides, slot_keys, summary_of
from tasks.runs.turn import mark_of, reservation_of, take_turn
from workspaces.models import Turn
from workspaces.prepared import fetch
from workspaces.turns import changing_queue


def awaited(run: Run) -> list[tuple[str, Run | None]]:
    """For each DTP that holds the run up: its code, and its run where there is one yet."""
    return [(code, other) for code, other in needed_by(run) if not (other and other.state == Run.State.SUCCEEDED)]


def needed_by(run: Run) -> list[tuple[str, Run | None]]:
    """A held run looks for its upstreams' runs anew each time. In the queue, it keeps those that it stands behind."""
    if run.is_held and run.awaited_dtps:
        return [(code, upstream_run(run, code)) for code in run.awaited_dtps]
    # In a chain, the run before it has already waited for all earlier ones.
    ids = [run.previous_id] if run.previous_id else run.upstream_runs
    return [(next(iter(other.snapshots)), other) for other in Run.objects.filter(pk__in=ids).order_by("pk")]


def upstream_run(run: Run, code: str) -> Run | None:
    """That DTP's run for the date's last slot up to the run's own, or else for its first."""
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
    """The whole runs that can take this one's place, itself included, oldest first."""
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
    """That DTP's schedule, if it has a slot up to the run's own that has no run yet."""
    return Schedule.objects.filter(dtp__workspace_id=run.workspace_id, dtp__code=code, next_at__lte=run.scheduled_at)


def are_in_order(others: Sequence[Run | None], turns: QuerySet[Turn]) -> bool:
    """Whether each of the runs has succeeded, or has one of these turns."""
    return all(
        other is not None
        and (
            other.state == Run.State.SUCCEEDED
            or turns.filter(run_id=other.pk, marks__contains=[mark_of(other.pk)]).exists()
        )
        for other in others
    )


def stop_holding(run: Run) -> bool:
    """End the hold if the run may join the queue, and note which runs it stands behind."""
    others = [other for _, other in needed_by(run)]
    # A backfill's next date reads nothing of an upstream, so it need not keep a place.
    may_join_early = run.awaited_dtps or run.upstream_runs
    if not are_in_order(others, Turn.objects.all() if may_join_early else Turn.objects.none()):
        return False
    if run.awaited_dtps:
        run.upstream_runs = [other.pk for other in others if other]
    run.is_held = False
    # It may have joined already, behind another run of the same batch.
    return bool(Run.objects.filter(pk=run.pk, is_held=True).update(is_held=False, upstream_runs=run.upstream_runs))


def keep_place(run: Run) -> bool:
    """For a worker that has the root: whether the run is in the queue now. Call it while changing the queue."""
    if place := Turn.objects.filter(run_id=run.pk).first():
        if are_in_order([other for _, other in needed_by(run)], Turn.objects.filter(pk__lt=place.pk)):
            return True
        place.delete()
    run.is_held = True
    Run.objects.filter(pk=run.pk).update(is_held=True)
    if not stop_holding(run):
        return False
    let_go([run])
    return True


def let_go(runs: Sequence[Run]) -> None:
    """Queue those of these runs that may join, in this order. Each is followed by the held runs that wait for it."""
    with changing_queue():
        pending = list(reversed(runs))
        while pending:
            if (run := pending.pop()).is_held:
                if not stop_holding(run):
                    continue
                roots_of([run.pk]).filter(state=Step.State.WAITING).update(state=Step.State.READY)
            take_turn(run, reservation_of(run))
            wake(run.pk)
            pending += reversed(parked_behind(run))


def release(runs: QuerySet[Run]) -> None:
    """Let go of those that are parked and no longer need to be. Call it while changing the queue."""
    if found := in_slot_order(parked(runs)):
        let_go(found)


def parked_behind(run: Run) -> list[Run]:
    """Lock the parked runs that may be waiting for this one."""
    ids = [pk for (pk,) in fetch("select tierflow.downstream(%s)", [run.pk])]
    return in_slot_order(parked(Run.objects.filter(pk__in=ids))) if ids else []


def in_slot_order(ids: Sequence[int]) -> list[Run]:
    return list(Run.objects.filter(pk__in=ids).select_related("workspace").order_by("scheduled_at", "pk"))


def roots_of(runs: QuerySet[Run] | Sequence[int]) -> QuerySet[Step]:
    return Step.objects.filter(run__in=runs, code="", parent=None)


def parked(runs: QuerySet[Run]) -> list[int]:
    """Lock the held runs that no worker has. Call it while changing the queue.

    One that is locked already is being cancelled, by someone who will want the queue next.
    """
    roots = roots_of(runs).filter(run__is_held=True, state=Step.State.WAITING)
    locked = roots.select_related("run").select_for_update(skip_locked=True, no_key=True, of=["self", "run"])
    return [root.run_id for root in locked.only("run__id").order_by("run_id")]


def replace_code(runs: QuerySet[Run], **fields: object) -> None:
    """Give other snapshots, with the fields that go with them, to those of the runs that are parked."""
    with changing_queue():
        ids = parked(runs)
        # Workers remember a run that they have seen until it is resumed.
        roots = roots_of(ids).exclude(started_at=None)
        Run.objects.filter(pk__in=roots.values("run")).update(resumes=F("resumes") + 1)
        RunPlan.objects.filter(run__in=ids).delete()
        Run.objects.filter(pk__in=ids).update(**fields)
