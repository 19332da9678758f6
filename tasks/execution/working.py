"""A slot's work on one run: claim a step, do it, and take the next in the same breath."""

import logging
import time

from django.conf import settings
from django.db import OperationalError

from tasks.execution import dispatch
from tasks.execution.activity import run_activity
from tasks.execution.attempt import Attempt
from tasks.execution.caches import forget_runs
from tasks.execution.conclusion import MAX_LOSSES, conclude
from tasks.execution.containers import advance_call, advance_loop
from tasks.execution.context import RunContext, context_of
from tasks.execution.frames import frame_of
from tasks.execution.receipts import settle
from tasks.execution.record import Outcome
from tasks.execution.root import advance_root, end_root
from tasks.execution.slot import DATABASE_ERRORS, Slot
from tasks.execution.upkeep import keep_up
from tasks.state.locks import worker_connection
from tasks.state.runs import complete_cancel
from tasks.state.steps import Claim, Handover, Transition, claim_next

logger = logging.getLogger(__name__)

TURN_SECONDS = 0.5
"""After this long with one run, a slot goes to the back of the queue, so a huge run cannot starve a small one."""


def work_on(slot: Slot, run_id: int) -> None:
    until = time.monotonic() + TURN_SECONDS
    slot.session = worker_connection().info.backend_pid
    done: Transition | Handover | None = None
    while True:
        if not isinstance(done, Handover):
            wanted = done is None or time.monotonic() < until
            handover = claim_next(run_id, slot.lease.current(), slot.distributed, wanted, done)
        elif done.run_id:
            # A backfill's next date need not wait for a message.
            handover, run_id = done, done.run_id
        else:
            return
        if handover.was_taken_away:
            # What this slot worked out is not what the run goes by.
            forget_runs()
        if handover.cancel_requested:
            complete_cancel(run_id)
            return
        dispatch.send_work(run_id, not slot.distributed, handover.workers_wanted_elsewhere)
        is_sent = dispatch.send_work(run_id, slot.distributed, handover.workers_wanted)
        if handover.claim:
            done = advance(slot, context_of(run_id, handover.resumes), handover.claim)
        elif is_sent:
            return
        else:
            # Without Redis nobody else would come, so this slot stays.
            done, until = None, time.monotonic() + TURN_SECONDS


def advance(slot: Slot, context: RunContext, claim: Claim) -> Transition | Handover:
    if claim.losses > MAX_LOSSES:
        return give_up(context, claim, f"Its worker or its connection was lost {claim.losses} times in a row.")
    try:
        return do_step(slot, context, claim)
    except DATABASE_ERRORS:
        raise
    except Exception as error:
        # The server ends the session of a slot that stalls inside a transaction, with an error of another class.
        if worker_connection().closed:
            raise OperationalError(type(error).__name__) from None
        # Trying again would meet the same fault. Its text may hold a value, so the log gets only the place.
        logger.error("Step %s of run %s met a fault.", claim.id, context.run.pk, exc_info=without_text(error))
        return give_up(context, claim, f"Tierflow itself failed with {type(error).__name__}. See the worker's log.")


def give_up(context: RunContext, claim: Claim, message: str) -> Transition | Handover:
    if claim.parent_id is None:
        return end_root(context, claim, message)
    outcome = settle(claim.token, None, "") or Outcome("failed", message)
    return conclude(context, frame_of(context, claim.parent_id, claim.pass_number), claim, outcome)


def without_text(error: Exception) -> Exception:
    return error if settings.DEBUG else RuntimeError(type(error).__name__).with_traceback(error.__traceback__)


def do_step(slot: Slot, context: RunContext, claim: Claim) -> Transition | Handover:
    if claim.parent_id is None:
        return advance_root(context, claim)
    frame = frame_of(context, claim.parent_id, claim.pass_number)
    if claim.kind == "gate":
        return conclude(context, frame, claim, Outcome("succeeded"))
    if frame.block.nodes[claim.position].is_disabled:
        return conclude(context, frame, claim, Outcome("skipped", record={"warnings": ["It is disabled."]}))
    attempt = Attempt(slot, context, frame, claim)
    if (activity := attempt.activity) is None:
        return advance_loop(attempt, frame.definition.loops[attempt.node.code])
    if activity.call:
        return advance_call(attempt, activity, activity.call)
    outcome = attempt.run(lambda: run_activity(attempt, activity))
    keep_up(context, activity, outcome.record)
    return conclude(context, frame, claim, outcome)
