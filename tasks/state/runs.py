"""The transitions of a run: queued, running, and its end. admission.py covers the wait between the first two."""

from collections.abc import Sequence
from itertools import pairwise

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.dispatch import Signal

from tasks.models import Run, RunPlan, Step
from tasks.state.admission import join_queue, parked_behind, roots_of, waiting
from tasks.state.locks import changing_run
from tasks.state.steps import TAKEN_AWAY, Claim, Handover, Transition
from tasks.state.wakeups import wake
from workspaces.locking.turns import changing_queue
from workspaces.models import Turn, User
from workspaces.utilities.prepared import fetch

BATCH = 500
# The root of a held run waits, so that the run costs nothing until it may join the queue.
ADD_ROOTS = """
    insert into tasks_step (run_id, kind, dtp, code, state)
    select id, 'root', dtp, '', case when is_held then 'waiting' else 'ready' end
    from unnest(%s::bigint[], %s::text[], %s::boolean[]) as run(id, dtp, is_held)
"""
NEXT_IDS = "select nextval(pg_get_serial_sequence('tasks_run', 'id')) from generate_series(1, %s) order by 1"

run_failed = Signal()
"""This signal is sent with `run` inside the transaction that ends the run, so it is sent exactly once."""
run_succeeded = Signal()
"""This signal is sent in the same way."""


@transaction.atomic(savepoint=False)
def add_runs(runs: Sequence[Run]) -> None:
    """Save new runs as queued, in this order of arrival."""
    Run.objects.bulk_create(runs, BATCH)
    with connection.cursor() as cursor:
        columns = zip(*((run.pk, run.dtp.code, run.is_held) for run in runs), strict=True)
        cursor.execute(ADD_ROOTS, [list(column) for column in columns])
    # At the commit, this check would wait for a DTP that is being deleted while holding the queue's lock.
    connection.check_constraints()
    join_queue([run for run in runs if not run.previous_id])


def chain(runs: Sequence[Run]) -> None:
    """Make each unsaved run wait for the one before it. Ids are allocated first, so that one insert links them."""
    with connection.cursor() as cursor:
        cursor.execute(NEXT_IDS, [len(runs)])
        for run, (run_id,) in zip(runs, cursor.fetchall(), strict=True):
            run.pk = run_id
    for previous, run in pairwise(runs):
        run.previous_id, run.is_held = previous.pk, True


def begin(root: Claim, variables: str, then: Transition) -> Transition:
    """Take a run from queued to running, with the variables that it starts with. `then` adds its first steps."""
    parameters = [root.run_id, root.id, root.token, variables, *then.parameters]
    return Transition(f"case when tierflow.begin_run(%s, %s, %s, %s) then {then.sql} else {TAKEN_AWAY} end", parameters)


@transaction.atomic(savepoint=False)
def end_run(run: Run, state: str, error: str = "", root: Claim | None = None) -> Handover:
    """End a run of which no step is running, and release its turn.

    A worker passes the root that it holds, and may get the root of the backfill's next run in return. Any other caller
    must be inside `changing_run`.
    """
    arguments = [run.pk, root and root.id, root and root.token, str(state), error]
    [(*handover, next_run_id, is_awaited, has_warned)] = fetch(
        "select (handover).*, next_run, is_awaited, has_warned from tierflow.end_run(%s, %s, %s, %s, %s)", arguments
    )
    if state != Run.State.CANCELLED and not Handover.of(handover).was_taken_away:
        (run_failed if state == Run.State.FAILED else run_succeeded).send(Run, run=run, has_warned=has_warned)
    if is_awaited:
        join_queue([*parked_behind(run), *Run.objects.filter(pk=next_run_id)])
    return Handover.of(handover)


def request_cancel(runs: QuerySet[Run]) -> int:
    """Ask the active ones among these runs to stop, and return how many had not been asked before."""
    return runs.filter(state__in=Run.ACTIVE, cancel_requested=False).update(cancel_requested=True)


def complete_cancel(run_id: int) -> None:
    """End a run that was asked to stop, unless one of its steps is still running."""
    with changing_run(run_id):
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


def cancel_waiting(runs: QuerySet[Run]) -> None:
    """Cancel, in one statement, those of these runs that wait for other runs or for their turn. No worker has them."""
    with changing_queue():
        request_cancel(Run.objects.filter(pk__in=(ids := waiting(runs))))
        Turn.objects.filter(run_id__in=ids).delete()
        fetch("select from unnest(%s::bigint[]) as id, tierflow.end_run(id, null, null, 'cancelled', '')", [ids])


def queue_again(run: Run, has_begun: bool) -> None:
    """Take an ended run back to queued, and save it. Call it inside `changing_run`."""
    run.state, run.cancel_requested, run.finished_at, run.resumes = Run.State.QUEUED, False, None, run.resumes + 1
    run.has_warnings = False
    run.is_held = not has_begun and bool(run.awaited_dtps or run.previous_id)
    run.save()
    roots_of([run.pk]).update(
        state=Step.State.READY, reopened=True, error="", losses=0, started_at=None, finished_at=None
    )
    if not run.is_held:
        join_queue([run])
    wake(run.pk)


def hold_again(runs: QuerySet[Run], actor: User) -> None:
    """Take ended runs that never began back to waiting for the run before them, in a fixed number of statements."""
    ids = list(runs.exclude(state__in=Run.ACTIVE).select_for_update(no_key=True).values_list("pk", flat=True))
    fresh = {"cancel_requested": False, "finished_at": None, "resumes": F("resumes") + 1}
    Run.objects.filter(pk__in=ids).update(state=Run.State.QUEUED, is_held=True, started_by=actor, **fresh)
    RunPlan.objects.filter(run__in=ids).delete()
    roots_of(ids).update(state=Step.State.WAITING, reopened=True, error="", losses=0, started_at=None, finished_at=None)
