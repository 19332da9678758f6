"""Admission: which runs must succeed before a run starts, and when it joins the queue.

A run joins the queue as soon as each run that it waits for has succeeded or is in the queue. It is then directly behind
them, ahead of any work that would overwrite their rows. Until then it is held: it has no turn, and its root waits. If
one of those runs does not succeed, it leaves the queue again, so it never blocks the upstream's later runs.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import Enum

from django.db.models import F, QuerySet

from tasks.models import Run, RunPlan, Step
from tasks.planning.plan import stored_variables
from tasks.state.locks import changing_run
from tasks.state.steps import Claim, holds
from tasks.state.upstream_runs import needed_by
from tasks.state.wakeups import wake
from workspaces.datasets.sharing import readable_schemas
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import changing_queue, labels_of
from workspaces.models import Turn
from workspaces.utilities.prepared import fetch
from workspaces.warehouse.names import Site

FOLLOW_TWIN = "select tierflow.follow_twin(%s, %s)"
WAKE_GRANTED_ROOTS = """
    update tasks_step set state = 'ready' where state = 'waiting' and kind = 'root' and code = '' and run_id in (
        select run_id from workspaces_turn where granted and run_id = any(%s)
    )
"""


class TurnAnswer(Enum):
    GRANTED = "granted"
    WAITING = "waiting"
    """The caller no longer holds the root, which becomes ready again once the run can continue."""
    TAKEN_AWAY = "taken away"


def request_turn(run: Run, root: Claim, new_plan: str | None, labels: Mapping[str, list[str]]) -> TurnAnswer:
    """Store a planned run's plan, and narrow its turn to the plan's resources."""

    def request(turn: list[object]) -> TurnAnswer:
        arguments = [run.pk, root.id, root.token, new_plan, *turn]
        return TurnAnswer(fetch("select tierflow.request_turn(%s, %s, %s, %s, %s, %s, %s, %s)", arguments)[0][0])

    if root.passes or not (run.is_held or run.awaited_dtps or run.upstream_runs):
        return request(turn_arguments(run, labels))
    with changing_run(run.pk), changing_queue():
        if not holds(root):
            return TurnAnswer.TAKEN_AWAY
        # What it waits for may have changed since this process first read it.
        current = Run.objects.select_related("workspace").get(pk=run.pk)
        return request(turn_arguments(current, labels) if keep_place(current) else [None] * 4)


def has_twins(run: Run) -> bool:
    """Return whether the run is of the kind that can have twins, which twins.sql explains."""
    return run.trigger == Run.Trigger.SCHEDULE and not run.resumes


def narrow_twins(run: Run, is_plan_shared: bool) -> None:
    """Tell the twins of a run that has been planned whether its plan holds for them too."""
    if has_twins(run):
        fetch("select tierflow.narrow_twins(%s, %s)", [run.pk, is_plan_shared])


def wake_granted_roots(run_ids: list[int]) -> None:
    """Make the waiting roots of these runs ready if their turns are granted.

    Roots start to wait and turns are granted under the queue's lock, so no wake-up is missed.
    """
    fetch(WAKE_GRANTED_ROOTS, [run_ids])


def give_up_turn(run: Run) -> None:
    """Release the turn of a run that no longer needs its resources, such as a debug run that has its copies."""
    with changing_queue():
        Turn.objects.filter(run_id=run.pk).delete()


def turn_arguments(run: Run, labels: Mapping[str, list[str]]) -> list[object]:
    """Build the arguments of tierflow.take_turn that follow the run's id."""
    behind = [label_of(pk) for pk in (run.previous_id, *run.upstream_runs) if pk]
    purpose = f"run {run.pk} of {next(iter(run.snapshots))}"
    return [run.workspace_id, purpose, [*labels["labels"], label_of(run.pk)], [*labels["conflicting_labels"], *behind]]


def label_of(run_id: int) -> str:
    """Return the run's own label. A turn that conflicts with it is not granted until the run has left the queue."""
    return f"w run {run_id}"


def take_turn(run: Run, resources: Resources) -> None:
    """Put the run into the queue, or change the resources that it asks for. Call it inside `changing_queue`."""
    fetch("select tierflow.take_turn(%s, %s, %s, %s, %s)", [run.pk, *turn_arguments(run, labels_of(resources))])


def reservation_of(run: Run) -> Resources:
    """Return every resource that the run could use. Reserving them keeps the run's place until it is planned."""
    if run.test:
        return Resources()
    site = Site.of(run.workspace, run.environment)
    own = [Resource(space) for space in (site.schema, site.reporting_schema, stored_variables(site.schema))]
    shared = [Resource(schema) for schema in readable_schemas(run.workspace, run.environment).values()]
    return Resources.of(reads=own) if run.is_debug else Resources.of(reads=shared, writes=own)


def are_in_order(others: Sequence[Run | None], turns: QuerySet[Turn]) -> bool:
    """Return whether each of the runs has succeeded or has one of these turns."""
    return all(
        other is not None
        and (
            other.state == Run.State.SUCCEEDED
            or turns.filter(run_id=other.pk, labels__contains=[label_of(other.pk)]).exists()
        )
        for other in others
    )


def stop_holding(run: Run) -> bool:
    """End the hold if the run may join the queue, and record the runs that it follows. Return whether it ended."""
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
    """Check or renew the run's place in the queue, and return whether it has one.

    Only the worker that holds the root may call this, inside `changing_queue`.
    """
    if place := Turn.objects.filter(run_id=run.pk).first():
        if are_in_order([other for _, other in needed_by(run)], Turn.objects.filter(pk__lt=place.pk)):
            return True
        place.delete()
    run.is_held = True
    Run.objects.filter(pk=run.pk).update(is_held=True)
    if not stop_holding(run):
        return False
    join_queue([run])
    return True


def join_queue(runs: Sequence[Run]) -> None:
    """Queue those of these runs that may join, in this order. Each is followed by the held runs that wait for it."""
    with changing_queue():
        pending = list(reversed(runs))
        while pending:
            if (run := pending.pop()).is_held:
                if not stop_holding(run):
                    continue
                roots_of([run.pk]).filter(state=Step.State.WAITING).update(state=Step.State.READY)
            take_turn(run, reservation_of(run))
            if not (has_twins(run) and fetch(FOLLOW_TWIN, [run.pk, json.dumps(run.snapshots)])[0][0]):
                wake(run.pk)
            pending += reversed(parked_behind(run))


def release(runs: QuerySet[Run]) -> None:
    """Queue the parked ones among these runs that no longer need to wait. Call it inside `changing_queue`."""
    if found := in_slot_order(parked(runs)):
        join_queue(found)


def parked_behind(run: Run) -> list[Run]:
    """Lock the parked runs that may be waiting for this one."""
    ids = [pk for (pk,) in fetch("select tierflow.downstream(%s)", [run.pk])]
    return in_slot_order(parked(Run.objects.filter(pk__in=ids))) if ids else []


def in_slot_order(ids: Sequence[int]) -> list[Run]:
    return list(Run.objects.filter(pk__in=ids).select_related("workspace").order_by("scheduled_at", "pk"))


def roots_of(runs: QuerySet[Run] | Sequence[int]) -> QuerySet[Step]:
    return Step.objects.filter(run__in=runs, code="", parent=None)


def parked(runs: QuerySet[Run]) -> list[int]:
    """Lock the held runs whose roots no worker holds, and return their ids. Call it inside `changing_queue`.

    A run that is already locked is skipped: it is being cancelled by a process that needs the queue's lock next.
    """
    return waiting(runs.filter(is_held=True))


def waiting(runs: QuerySet[Run]) -> list[int]:
    """Lock the runs whose roots wait, for other runs or for their turn, and return their ids, as `parked` does."""
    roots = roots_of(runs).filter(state=Step.State.WAITING)
    locked = roots.select_related("run").select_for_update(skip_locked=True, no_key=True, of=["self", "run"])
    return [root.run_id for root in locked.only("run__id").order_by("run_id")]


def replace_code(runs: QuerySet[Run], **fields: object) -> None:
    """Replace the snapshots, and the related fields, of the parked ones among these runs."""
    with changing_queue():
        ids = parked(runs)
        # Workers cache a run until its number of resumes changes.
        roots = roots_of(ids).exclude(started_at=None)
        Run.objects.filter(pk__in=roots.values("run")).update(resumes=F("resumes") + 1)
        RunPlan.objects.filter(run__in=ids).delete()
        Run.objects.filter(pk__in=ids).update(**fields)


def plan_again(runs: QuerySet[Run], successors: Mapping[int, int]) -> None:
    """Replace snapshots of the runs that have not begun. Each keeps its place, and reserves all until it is planned."""
    with _stopping_roots(runs, runs) as ids:
        planned = roots_of(ids).exclude(started_at=None)
        Run.objects.filter(pk__in=planned.values("run")).update(resumes=F("resumes") + 1)
        RunPlan.objects.filter(run__in=ids).delete()
        turns = Turn.objects.filter(run_id__in=ids)
        in_queue = set(turns.values_list("run_id", flat=True))
        turns.update(granted=False, twin_key=None, is_reservation=False)
        for run in Run.objects.filter(pk__in=ids).select_related("workspace").order_by("pk"):
            snapshots = {code: successors.get(pk, pk) for code, pk in run.snapshots.items()}
            Run.objects.filter(pk=run.pk).update(snapshots=snapshots)
            if run.pk in in_queue:
                take_turn(run, reservation_of(run))
            if not run.is_held:
                roots_of([run.pk]).update(state=Step.State.READY)
                wake(run.pk)


@contextmanager
def parking(runs: QuerySet[Run]) -> Iterator[None]:
    """Park the runs that have not begun, in a transaction that holds the queue's lock."""
    with _stopping_roots(runs, runs.filter(is_held=False)) as ids:
        Run.objects.filter(pk__in=ids).update(is_held=True)
        Turn.objects.filter(run_id__in=ids).delete()
        yield


@contextmanager
def _stopping_roots(runs: QuerySet[Run], if_waiting: QuerySet[Run]) -> Iterator[list[int]]:
    """Make the roots of the runs that have not begun wait, and yield those runs' ids under the queue's lock."""
    # No worker has a root that waits, and a backlog has more runs than PostgreSQL has locks.
    with_workers = roots_of(runs).exclude(state=Step.State.WAITING)
    with ExitStack() as locks:
        for run_id in (ids := sorted(with_workers.values_list("run", flat=True))):
            locks.enter_context(changing_run(run_id))
        with changing_queue():
            ids += waiting(if_waiting)
            not_begun = list(roots_of(runs.filter(pk__in=ids)).filter(passes=0).values_list("run", flat=True))
            # A worker that is planning one finds that its root has been taken away.
            roots_of(not_begun).update(state=Step.State.WAITING)
            yield not_begun
