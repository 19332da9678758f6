"""Recording how a step ended. The worker that ran it and the sweep that recovers it both use this module."""

import json

from tasks.execution.process.losses import Losses
from tasks.execution.scope.frames import Frame
from tasks.runs.context import RunContext
from tasks.state import gates, steps
from tasks.state.locks import changing_run
from tasks.state.steps import TAKEN_AWAY, Claim, Transition
from tasks.transaction.record import Outcome, SetVariable
from variables.models import StoredVariable
from variables.scope import SCOPE_DEPTH
from workspaces.utilities.prepared import fetch

ASSIGN = """
    insert into tasks_assignment (holder_id, set_by_id, name, value, origin, globals_used)
    select holder, %s, %s, %s, %s, %s from unnest(%s::bigint[]) as holder returning id
"""


def end_step(context: RunContext, frame: Frame, claim: Claim, outcome: Outcome) -> Transition:
    run_id, node = context.run.pk, frame.block.nodes[claim.position]
    record = json.dumps(outcome.record, ensure_ascii=False) if outcome.record else None
    state, error, is_lost = outcome.state, outcome.error, outcome.state == "lost"
    if node.kind == "activity" and state in ("failed", "lost"):
        retries = frame.definition.activities[node.code].retries
        if reason := Losses.of(context, claim, claim.losses + is_lost).reason_to_stop:
            error = reason
        elif is_lost or claim.failures < retries:
            return steps.retry(claim, error, record, outcome.globals_used, uses_a_retry=not is_lost)
    affected = node.followers if state in ("succeeded", "skipped") else frame.block.abandoned(claim.position)
    # A gate frees the followers in the activity's place, once its files are delivered.
    if delivers := state == "succeeded" and outcome.record.get("has_deliveries", False):
        affected = []
    reused = outcome.record.get("reused")
    ending = steps.end(claim, "failed" if is_lost else state, error, record, outcome.globals_used, affected, reused)
    if not (variables := outcome.record.get("variables", [])) and not delivers:
        return ending
    with changing_run(run_id):
        added = gates.add_after(claim) if delivers else 0
        if (readied := ending.apply()) != TAKEN_AWAY:
            for variable in variables:
                assign(context, frame, claim, variable, outcome.globals_used)
    return steps.applied(readied + added)


def assign(context: RunContext, frame: Frame, claim: Claim, variable: SetVariable, used: list[str]) -> None:
    """Set a variable in every DTP that its scope reaches. It replaces a parameter of the same name there."""
    run, name, value, scope = context.run, variable["name"], variable["value"], variable["scope"]
    setter = f"{frame.block.dtp}/{frame.block.nodes[claim.position].code}"
    holders = [each.step_id for each in frame.dtps[: SCOPE_DEPTH[scope]]]
    fetch(ASSIGN, [claim.id, name, value, f"set by {setter}, scope {scope}", used, holders])
    if scope == "workspace" and not run.is_debug:
        stored = {"value": value, "origin": f"set by {setter} in run {run.pk}", "globals_used": used}
        StoredVariable.objects.update_or_create(stored, workspace=run.workspace, environment=run.environment, name=name)
