"""Calls and activity loops. They add their children, free the worker process, and continue when the children end."""

import json
from collections.abc import Callable
from typing import Any

from django.db import connection
from django.db.models import Q

from tasks.execution.activity.attempt import Attempt
from tasks.execution.activity.inputs import meets_condition
from tasks.execution.activity.loop_passes import count_passes, loop_rows, wants_pass
from tasks.execution.flow.layout import lay_out, lay_out_again
from tasks.execution.flow.step_end import end_step
from tasks.execution.scope.frames import container_of, deserialize_variables, serialize_variables
from tasks.execution.scope.run_scope import dtp_parameters_at_start
from tasks.models import LoopRow, Step
from tasks.planning.plan import Block
from tasks.schema.spec import ActivitySpec, CallSpec, LoopSpec
from tasks.state import steps
from tasks.state.locks import changing_run
from tasks.state.steps import Claim, Transition
from tasks.transaction.record import Outcome
from variables.scope import Variable, call_arguments


def block_of(attempt: Attempt) -> Block:
    return attempt.context.plan.blocks[attempt.node.block or 0]


def end(attempt: Attempt, outcome: Outcome) -> Transition:
    if outcome.state == "lost":
        # It changed nothing, so it can simply be claimed again.
        with changing_run(attempt.context.run.pk):
            return steps.applied(steps.put_back(attempt.claim))
    return end_step(attempt.context, attempt.frame, attempt.claim, outcome)


def begin(attempt: Attempt, variables: dict[str, Any], before: Callable[[], None] = lambda: None) -> Transition:
    with changing_run(attempt.context.run.pk):
        if not steps.save_details(
            attempt.claim, variables=variables, record=attempt.record, globals_used=attempt.watch.globals_used
        ):
            return steps.applied(0)
        before()
        if attempt.claim.passes:
            return lay_out_again(attempt.context, attempt.claim, block_of(attempt))
        return steps.applied(lay_out(attempt.context, attempt.claim, block_of(attempt), 1).apply())


def stored_start_variables(claim: Claim) -> dict[str, Any]:
    """Read the variables that a step started with. This bypasses the frame cache, as they may be about to change."""
    return Step.objects.values_list("variables", flat=True).get(pk=claim.id) or {}


def supersede_children(attempt: Attempt) -> None:
    run_id, claim = attempt.context.run.pk, attempt.claim
    with changing_run(run_id):
        if steps.holds(claim):
            steps.supersede(run_id, list(Step.objects.filter(parent=claim.id).values_list("pk", flat=True)))


def advance_call(attempt: Attempt, activity: ActivitySpec, call: CallSpec) -> Transition:
    claim = attempt.claim
    if claim.passes and claim.error and not claim.reopened:
        if claim.failures >= activity.retries or not steps.count_failure(claim):
            return end(attempt, Outcome("failed", f"In {call.dtp}, {claim.error}."))
        return lay_out_again(attempt.context, claim, block_of(attempt))
    if claim.passes and not claim.reopened:
        return end(attempt, Outcome("succeeded"))
    declared = attempt.context.definition(call.dtp).frozen.dtp.parameters
    kept = kept_parameters(attempt, call) if claim.passes else {}
    if claim.passes and declared.keys() == kept.keys():
        return lay_out_again(attempt.context, claim, block_of(attempt))
    started_with: dict[str, Any] = {"arguments": call.parameters, "dtp": call.dtp}

    def prepare() -> Outcome:
        if not claim.passes and not meets_condition(attempt, activity):
            return attempt.ended("skipped")
        arguments = {name: text for name, text in call.parameters.items() if name not in kept}
        given = kept | call_arguments(activity.code, arguments, attempt.scope)
        attempt.use(given | {name: found for name in declared if (found := attempt.scope.inherited(name))})
        parameters = dtp_parameters_at_start(attempt.scope, call.dtp, given, is_call=True)
        attempt.use(parameters)
        started_with["parameters"] = serialize_variables(parameters)
        return attempt.ended("succeeded")

    outcome = attempt.run(prepare)
    return begin(attempt, started_with) if outcome.state == "succeeded" else end(attempt, outcome)


def kept_parameters(attempt: Attempt, call: CallSpec) -> dict[str, Variable]:
    """Return the values that a resumed call keeps: all, unless the current code changes an argument or the DTP."""
    context, before = attempt.context, stored_start_variables(attempt.claim)
    # If no DTP has the old code, the DTP was renamed, and its finished steps still count.
    if before["dtp"] != call.dtp and context.run.workspace.dtps.filter(code=before["dtp"]).exists():
        supersede_children(attempt)
        steps.save_details(attempt.claim, variables=before | {"dtp": call.dtp, "parameters": {}})
        return {}
    declared = context.definition(call.dtp).frozen.dtp.parameters
    return {
        name: variable
        for name, variable in deserialize_variables(before["parameters"]).items()
        if name in declared and before["arguments"].get(name) == call.parameters.get(name)
    }


def advance_loop(attempt: Attempt, loop: LoopSpec) -> Transition:
    context, claim = attempt.context, attempt.claim
    is_first = not claim.passes or (claim.reopened and should_restart(claim, loop))
    if claim.reopened and not is_first:
        return lay_out_again(context, claim, block_of(attempt))
    if claim.error:
        return end(attempt, Outcome("failed", f"In pass {claim.passes}, {claim.error}."))
    if not is_first and loop.kind != "while":
        if claim.passes < container_of(context, claim.id).variables.get("total", 0):
            return lay_out(context, claim, block_of(attempt), claim.passes + 1)
        return end(attempt, Outcome("succeeded"))
    rows: list[dict[str, str]] = []
    started_with: dict[str, Any] = {"text": loop.text}

    def prepare() -> Outcome:
        if loop.kind == "while":
            started_with["total"] = int(wants_pass(attempt, loop, claim.passes + 1))
        elif loop.kind == "count":
            started_with["total"] = count_passes(attempt, loop)
        else:
            rows.extend(loop_rows(attempt, loop))
            started_with.update(total=len(rows), has_rows=True, globals_used=attempt.watch.globals_used)
        return attempt.ended("succeeded")

    outcome = attempt.run(prepare)
    if outcome.state != "succeeded" or not started_with["total"]:
        if is_first and claim.passes and outcome.state == "succeeded":
            supersede_children(attempt)
        return end(attempt, outcome)
    if not is_first:
        return lay_out(context, claim, block_of(attempt), claim.passes + 1)
    return begin(attempt, started_with, lambda: store_loop_rows(claim, rows))


def should_restart(claim: Claim, loop: LoopSpec) -> bool:
    """Return whether a resumed loop takes new rows or a new count. It does if its SQL changed before any work."""
    if claim.passes > 1 or loop.kind == "while" or stored_start_variables(claim)["text"] == loop.text:
        return False
    members = Step.objects.filter(parent=claim.id, superseded=False)
    return not members.filter(Q(state__in=Step.DONE) | Q(passes__gt=0)).exists()


def store_loop_rows(claim: Claim, rows: list[dict[str, str]]) -> None:
    if claim.passes:
        LoopRow.objects.filter(step=claim.id).delete()
    if rows:
        with (
            connection.cursor() as cursor,
            cursor.copy('copy tasks_looprow (step_id, pass_number, "values") from stdin') as copy,
        ):
            for number, row in enumerate(rows, 1):
                copy.write_row((claim.id, number, json.dumps(row)))
