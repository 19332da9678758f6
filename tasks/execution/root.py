"""A run's root step: it plans, waits for other runs and for its turn, lays out the DTP, and ends the run."""

import json

from tasks.definition.freezing import snapshots_by_code
from tasks.execution import ledger
from tasks.execution.context import Container, RunContext
from tasks.execution.frames import Frame, packed, unpacked
from tasks.execution.layout import lay_out, lay_out_again, still_holds
from tasks.execution.ledger import TAKEN_AWAY, Claim, Handover, Transition
from tasks.execution.locks import changing_run
from tasks.execution.plans import Planned
from tasks.execution.run_scope import RunScope, dtp_parameters_at_start
from tasks.models import Run, RunPlan, Step
from tasks.planning.surroundings import stored_variables_of
from tasks.runs.dependencies import keep_place
from tasks.runs.ending import end_run, writers_of
from tasks.runs.permissions import require_run_globals
from tasks.runs.staleness import refuse_if_stale, remaining
from tasks.runs.turn import turn_of
from tasks.runs.upstream_rows import require_upstream_rows
from variables.scope import globals_behind, launch_arguments
from workspaces import turns
from workspaces.errors import Refusal
from workspaces.models import Turn
from workspaces.prepared import fetch
from workspaces.resources import Resource, Resources
from workspaces.turns import changing_queue


def advance_root(context: RunContext, claim: Claim) -> Transition | Handover:
    if claim.passes and not claim.reopened:
        return finish_root(context, claim, claim.error)
    try:
        return start(context, claim)
    except Refusal as refusal:
        return finish_root(context, claim, str(refusal))


def finish_root(context: RunContext, claim: Claim, error: str) -> Transition | Handover:
    run = context.run
    if not error and (handover := ledger.succeed(run.pk, claim, writers_of(run))):
        return handover
    with changing_run(run.pk, durable=True):
        if still_holds(claim):
            end_run(run, Run.State.FAILED if error else Run.State.SUCCEEDED, error)
    return ledger.already(0)


def start(context: RunContext, claim: Claim) -> Transition:
    run = context.run
    if not (is_granted := has_turn(context, claim)):
        return ledger.already(TAKEN_AWAY if is_granted is None else 0)
    require_run_globals(run, snapshots_by_code(run.snapshots))
    if claim.passes:
        refuse_if_stale(run, context.plan)
    if run.awaited_dtps or run.upstream_runs:
        require_upstream_rows(run, remaining(context.plan, context.plan.root, Step.objects.get(pk=claim.id)))
    context.root = Container(claim.id, starting_variables(context, claim))
    variables = json.dumps(context.root.variables)
    if run.is_debug:
        copy_for_debugging(context)
    if not claim.passes:
        return ledger.once_begun(run.pk, claim, variables, lay_out(context, claim, context.plan.root, 1))
    with changing_run(run.pk):
        if ledger.once_begun(run.pk, claim, variables, ledger.already(0)).apply() == TAKEN_AWAY:
            return ledger.already(TAKEN_AWAY)
        return lay_out_again(context, claim, context.plan.root)


def has_turn(context: RunContext, claim: Claim) -> bool | None:
    """Plans the run, if nobody has. Without the turn, its root is left waiting. None if that was taken away."""
    run = context.run
    planned = Planned(context.plan) if context.is_planned else context.make_or_reuse_plan()
    document = None if context.is_planned else planned.document
    context.plan, context.is_planned = planned.plan, True
    claimed = turns.claim(sources_of_copies(context)) if run.is_debug else planned.claim
    asking = [run.pk, claim.id, claim.token, document]
    if claim.passes or not (run.is_held or run.awaited_dtps or run.upstream_runs):
        return ask_turn([*asking, *turn_of(run, claimed)])
    with changing_run(run.pk), changing_queue():
        if not still_holds(claim):
            return None
        # What it waits for may have changed since this process first read it.
        if keep_place(current := Run.objects.select_related("workspace").get(pk=run.pk)):
            return ask_turn([*asking, *turn_of(current, claimed)])
        if document:
            RunPlan.objects.create(run=run, document=document)
        still_holds(claim, state=Step.State.WAITING)
        return False


def ask_turn(arguments: list[object]) -> bool | None:
    answer: bool | None = fetch("select tierflow.ask_turn(%s, %s, %s, %s, %s, %s, %s, %s)", arguments)[0][0]
    return answer


def starting_variables(context: RunContext, claim: Claim) -> dict[str, object]:
    """A resumed run keeps the values that it had. Only what today's code adds is worked out now."""
    run, definition = context.run, context.definition(context.dtp)
    before = (Step.objects.get(pk=claim.id).variables if claim.passes else None) or {"parameters": {}, "stored": {}}
    stored = stored_variables_of(run.workspace, run.environment) if not claim.passes else unpacked(before["stored"])
    outside = RunScope(context, Frame(claim.id, True, context.plan.root, definition, {}, None, stored))
    declared = definition.frozen.dtp.parameters
    given = launch_arguments(run.parameters) | unpacked(before["parameters"])
    given = {name: variable for name, variable in given.items() if name in declared}
    try:
        parameters = dtp_parameters_at_start(outside, context.dtp, given, is_call=False)
    except Refusal:
        # The message may quote a stored variable.
        still_holds(claim, globals_used=list(globals_behind(filter(None, outside.seen.values()))))
        raise
    return {"parameters": packed(parameters), "stored": packed(stored)}


def sources_of_copies(context: RunContext) -> Resources:
    return Resources.of(reads=[Resource(context.site.schema, code) for code in context.copied])


def copy_for_debugging(context: RunContext) -> None:
    from tasks.debug.copies import make_copies

    make_copies(context.run, context.copied)
    with changing_queue():
        Turn.objects.filter(run_id=context.run.pk).delete()
