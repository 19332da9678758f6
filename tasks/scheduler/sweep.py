"""Recovery after crashes and lost messages."""

import logging
from collections.abc import Callable, Collection
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from tasks.execution.flow.step_end import end_step
from tasks.execution.process.receipts import discard_receipts, outcome_from_receipt
from tasks.execution.scope.frames import frame_of
from tasks.models import Lease, Run, Step
from tasks.runs.context import context_of
from tasks.state import gates, wakeups
from tasks.state.admission import wake_granted_roots
from tasks.state.leases import live_leases
from tasks.state.locks import changing_run
from tasks.state.runs import complete_cancel
from tasks.state.steps import Claim, put_back
from tasks.transaction.record import Outcome
from workspaces.locking.turns import changing_queue
from workspaces.models import Turn
from workspaces.utilities.prepared import fetch

logger = logging.getLogger(__name__)

ANY_WORK = """
    select exists (select from workspaces_turn) or exists (select from tasks_step where state = 'ready')
        or exists (select from tasks_step where state = 'running')
        or exists (select from tasks_run where state in ('queued', 'running') and cancel_requested)
"""
READY = """
    select run, side from unnest(%s::bigint[]) as run, unnest(array[false, true]) as side
    where exists (select from tasks_step where run_id = run and distributed = side and state = 'ready')
"""
END_STALLED = """
    select pg_terminate_backend(pid) from pg_stat_activity
    where usename = current_user and wait_event_type = 'Client' and state_change < now() - make_interval(secs => %s)
        and pid in (
            select unnest(pg_blocking_pids(pid)) from pg_stat_activity
            where datname in (current_database(), %s) and wait_event_type = 'Lock'
                and pid in (select pid from pg_locks where locktype = 'advisory' and objsubid = 2 and classid in (1, 2))
        )
"""


def forward_wakeups(run_ids: list[int], queued: Collection[tuple[int, bool]] = ()) -> None:
    """Send a message for each of these runs that has work and no message. A granted turn counts as work."""
    wake_granted_roots(run_ids)
    for run_id, distributed in fetch(READY, [run_ids]):
        if (run_id, distributed) not in queued and not wakeups.send_work(run_id, distributed):
            return


def sweep(queued_work: Callable[[], Collection[tuple[int, bool]] | None]) -> None:
    if not fetch(ANY_WORK, [])[0][0]:
        return
    orphans = Step.objects.filter(~Exists(live_leases().filter(pk=OuterRef("lease_id"))), state=Step.State.RUNNING)
    for step in orphans.select_related("run"):
        try:
            recover(step)
        except Exception as error:
            # A step that cannot be recovered yet must not delay the others.
            logger.warning("Step %s will be recovered later: %s", step.pk, error)
            if not connection.is_usable():
                raise
        forward_wakeups([step.run_id])
    for run_id in Run.objects.filter(state__in=Run.ACTIVE, cancel_requested=True).values_list("pk", flat=True):
        complete_cancel(run_id)
    if Turn.objects.filter(run_id=None).exists():
        # Admission also removes the turn of a load whose process has died.
        with changing_queue():
            pass
    gates.wake_due()
    granted = Turn.objects.filter(granted=True).values_list("run_id", flat=True)
    ready = Step.objects.filter(state=Step.State.READY).values_list("run_id", flat=True)
    if (run_ids := sorted(filter(None, granted.union(ready)))) and (queued := queued_work()) is not None:
        forward_wakeups(run_ids, queued)


def recover(step: Step) -> None:
    """Recover a step from a worker whose lease has expired."""
    claim = Claim.of(step)
    lease = Lease.objects.filter(pk=step.lease_id or 0).first()
    outcome = outcome_from_receipt(
        claim.token, lease.backend_pid if lease else None, lease.backend_login if lease else ""
    )
    logger.warning(
        "Step %s of run %s lost its worker, %s its commit.", step.pk, step.run_id, "after" if outcome else "before"
    )
    if step.kind != Step.Kind.ACTIVITY or step.parent_id is None:
        with changing_run(step.run_id):
            put_back(claim)
        return
    context = context_of(step.run_id, step.run.resumes)
    outcome = outcome or Outcome("cancelled" if step.run.cancel_requested else "lost", "Its worker was lost.")
    end_step(context, frame_of(context, step.parent_id, step.pass_number), claim, outcome).apply()


def end_stalled_sessions() -> None:
    """End the sessions of frozen or disconnected processes that block a change to a run, its copies or the queue."""
    fetch(END_STALLED, [settings.LEASE_SECONDS, settings.DATA_DATABASE["dbname"]])


def remove_old_leases_and_receipts() -> None:
    running = Step.objects.filter(state=Step.State.RUNNING)
    Lease.objects.filter(expires_at__lt=Now() - timedelta(minutes=1)).exclude(
        pk__in=running.values("lease_id")
    ).delete()
    discard_receipts([token for token in running.values_list("token", flat=True) if token])
