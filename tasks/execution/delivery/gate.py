"""The gate that takes an activity's place until its files are delivered. Between two tries, no worker has it."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models.functions import Now

from tasks.execution.activity.attempt import Attempt
from tasks.execution.delivery.by_mail import by_mail
from tasks.execution.delivery.to_store import to_store
from tasks.execution.delivery.tries import Postponed, TakenAway, Try, Unreachable
from tasks.execution.flow.step_end import end_step
from tasks.execution.process.watch import storable
from tasks.models import FileDelivery
from tasks.state import gates, steps
from tasks.state.locks import changing_run
from tasks.state.steps import TAKEN_AWAY, Transition
from tasks.transaction.record import Outcome
from workspaces.errors import Refusal
from workspaces.utilities.supervision import supervised

RETRY_SECONDS = (1, 5, 15, 60, 120, 300)
PENDING, FAILED = FileDelivery.State.PENDING, FileDelivery.State.FAILED


def advance_gate(attempt: Attempt, owed: Sequence[FileDelivery]) -> Transition:
    claim, watch = attempt.claim, attempt.watch
    # An error names the file, and its name may contain a controlled value.
    watch.globals_used = owed[0].file.step.globals_used
    unreachable: dict[str, Unreachable] = {}
    try:
        with attempt.process.watching(watch):
            for delivery in owed:
                if not attempt.is_stopped():
                    try_once(Try(attempt, delivery), unreachable)
    except TakenAway:
        return steps.applied(TAKEN_AWAY)
    if watch.stop_reason == "lost":
        with changing_run(claim.run_id):
            return steps.applied(1 if steps.put_back(claim) else TAKEN_AWAY)
    if watch.stop_reason == "cancelled":
        outcome = Outcome("cancelled")
    elif any(delivery.state == PENDING for delivery in owed) and not watch.stop_reason:
        return steps.applied(0 if gates.pause(claim) else TAKEN_AWAY)
    elif missing := [delivery for delivery in owed if delivery.state in FileDelivery.OWED]:
        outcome = Outcome("failed", error_of(attempt, missing), globals_used=watch.globals_used)
    else:
        outcome = Outcome("succeeded")
    return end_step(attempt.context, attempt.frame, claim, outcome)


def try_once(this: Try, unreachable: dict[str, Unreachable]) -> None:
    delivery = this.delivery
    if delivery.resumes != this.run.resumes:
        this.note(state=PENDING, resumes=this.run.resumes, tries=0)
    if delivery.state != PENDING:
        return
    try:
        if delivery.store in unreachable:
            raise unreachable[delivery.store]
        with supervised(this):
            (to_store if delivery.store else by_mail)(this)
    except Refusal as refusal:
        if this.attempt.is_stopped():
            return
        if isinstance(refusal, Unreachable):
            unreachable[delivery.store] = refusal
        tried = {"tries": delivery.tries + 1, "note": storable(str(refusal))}
        if isinstance(refusal, Postponed) and delivery.tries < len(RETRY_SECONDS):
            due_at = Now() + timedelta(seconds=RETRY_SECONDS[delivery.tries])
            this.note(**tried, gate=this.attempt.claim.id, due_at=due_at)
        else:
            this.note(**tried, state=FAILED, due_at=None)


def error_of(attempt: Attempt, missing: Sequence[FileDelivery]) -> str:
    first, code = missing[0], attempt.node.code
    cause = first.note if first.state == FAILED else f"The delivery reached the timeout of {attempt.watch.timeout} s."
    others = f" Other deliveries that failed: {len(missing) - 1:,}." if missing[1:] else ""
    return (
        f"{first.file} could not be delivered to {first}. {cause}{others}\n"
        f"The activity {code} has committed. Resume the run to deliver its files, without running it again."
    )
