"""A worker process's loop over one run: claim a step, run it, and record its end together with the next claim."""

import logging
import time

from django.conf import settings
from django.db import OperationalError

from tasks.execution.activity.attempt import Attempt
from tasks.execution.activity.maintenance import maintain_target
from tasks.execution.activity.sequence import run_activity
from tasks.execution.flow.calls_and_loops import advance_call, advance_loop
from tasks.execution.flow.root import advance_root, end_root
from tasks.execution.flow.step_end import end_step
from tasks.execution.process.losses import Losses
from tasks.execution.process.receipts import outcome_from_receipt
from tasks.execution.process.worker_process import DATABASE_ERRORS, WorkerProcess
from tasks.execution.scope.frames import Frame, frame_of
from tasks.execution.worker.caches import forget_runs
from tasks.models import Lease
from tasks.runs.context import RunContext, context_of
from tasks.runs.files import owed_deliveries
from tasks.state import wakeups
from tasks.state.locks import worker_connection
from tasks.state.reserve import claim_in_reserve
from tasks.state.runs import complete_cancel
from tasks.state.steps import Claim, Handover, Transition, applied, claim_next
from tasks.transaction.record import Outcome

logger = logging.getLogger(__name__)

TIME_SLICE_SECONDS = 0.5
"""After this time with one run, a process takes the next message, so that a large run cannot starve a small one."""


def work_on(process: WorkerProcess, run_id: int, is_extra: bool = False) -> None:
    """Run the run's ready steps. An extra message, unlike the run's own, is not replaced once it has been used."""
    until = time.monotonic() + TIME_SLICE_SECONDS
    process.session = worker_connection().info.backend_pid
    done: Transition | Handover | None = None
    while True:
        if not isinstance(done, Handover):
            wanted = done is None or time.monotonic() < until
            handover = claim_step(process, run_id, wanted, done or (applied(0) if is_extra else None))
        elif done.run_id:
            # A backfill's next date need not wait for a message.
            handover, run_id = done, done.run_id
        else:
            return
        if handover.was_taken_away:
            # Another process has taken over, so the state that this one cached may be wrong.
            forget_runs()
        if handover.cancel_requested:
            complete_cancel(run_id)
            return
        wakeups.send_work(run_id, not process.distributed, handover.workers_wanted_elsewhere)
        is_sent = wakeups.send_work(run_id, process.distributed, handover.workers_wanted)
        if handover.claim:
            done = advance(process, context_of(run_id, handover.resumes), handover.claim)
        elif is_sent or process.lease.role == Lease.Role.RESERVE:
            return
        else:
            # Without Redis, no other worker would be called, so this process continues.
            done, until = None, time.monotonic() + TIME_SLICE_SECONDS


def claim_step(process: WorkerProcess, run_id: int, wanted: bool, after: Transition | None) -> Handover:
    if process.lease.role == Lease.Role.RESERVE:
        return claim_in_reserve(run_id, process.lease.current(), wanted, after)
    return claim_next(run_id, process.lease.current(), process.distributed, wanted, after)


def advance(process: WorkerProcess, context: RunContext, claim: Claim) -> Transition | Handover:
    if reason := Losses.of(context, claim, claim.losses).reason_to_stop:
        return give_up(context, claim, reason)
    try:
        return do_step(process, context, claim)
    except DATABASE_ERRORS:
        raise
    except Exception as error:
        # The server ends the session of a process that stalls inside a transaction, with an error of another class.
        if worker_connection().closed:
            raise OperationalError(type(error).__name__) from None
        # A retry would fail in the same way. The error's text may contain a value, so log only the traceback.
        logger.error(
            "Step %s of run %s failed with an internal error.", claim.id, context.run.pk, exc_info=without_text(error)
        )
        return give_up(context, claim, f"Tierflow itself failed with {type(error).__name__}. See the worker's log.")


def give_up(context: RunContext, claim: Claim, message: str) -> Transition | Handover:
    if claim.parent_id is None:
        return end_root(context, claim, message)
    outcome = outcome_from_receipt(claim.token, None, "") or Outcome("failed", message)
    return end_step(context, frame_of(context, claim.parent_id, claim.pass_number), claim, outcome)


def without_text(error: Exception) -> Exception:
    return error if settings.DEBUG else RuntimeError(type(error).__name__).with_traceback(error.__traceback__)


def pass_gate(process: WorkerProcess, context: RunContext, frame: Frame, claim: Claim) -> Transition:
    """End a gate. One at the place of an activity first delivers that activity's files."""
    if (node := frame.block.nodes[claim.position]).kind == "activity":
        of_pass = owed_deliveries(claim.run_id, claim.parent_id or 0, claim.pass_number)
        if owed := list(of_pass.filter(file__step__code=node.code).select_related("file")):
            # Most processes never need the libraries for stores and mail.
            from tasks.execution.delivery.gate import advance_gate

            return advance_gate(Attempt(process, context, frame, claim), owed)
    return end_step(context, frame, claim, Outcome("succeeded"))


def do_step(process: WorkerProcess, context: RunContext, claim: Claim) -> Transition | Handover:
    if claim.parent_id is None:
        return advance_root(context, claim)
    frame = frame_of(context, claim.parent_id, claim.pass_number)
    if claim.kind == "gate":
        return pass_gate(process, context, frame, claim)
    if frame.block.nodes[claim.position].is_disabled:
        return end_step(context, frame, claim, Outcome("skipped", record={"warnings": ["It is disabled."]}))
    attempt = Attempt(process, context, frame, claim)
    if (activity := attempt.activity) is None:
        return advance_loop(attempt, frame.definition.loops[attempt.node.code])
    if activity.call:
        return advance_call(attempt, activity, activity.call)
    outcome = attempt.run(lambda: run_activity(attempt, activity))
    maintain_target(context, activity, outcome.record)
    return end_step(context, frame, claim, outcome)
