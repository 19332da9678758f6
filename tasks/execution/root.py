"""A run's root step: it plans, waits for other runs and for its turn, lays out the DTP, and ends the run."""

import json

from tasks.definition.freezing import snapshots_by_code
from tasks.execution import ledger
from tasks.execution.context import PLAN, RunContext
from tasks.execution.frames import Frame, packed, unpacked
from tasks.execution.layout import lay_out, lay_out_again, still_holds
from tasks.execution.ledger import Claim, Transition
from tasks.execution.locks import changing_run
from tasks.execution.run_scope import RunScope, dtp_parameters_at_start
from tasks.models import Run, Step
from tasks.planning.surroundings import stored_variables_of
from tasks.runs.dependencies import awaited
from tasks.runs.ending import end_run
from tasks.runs.permissions import require_run_globals
from tasks.runs.staleness import refuse_if_stale
from tasks.runs.turn import take_turn
from variables.scope import globals_behind, launch_arguments
from workspaces.errors import Refusal
from workspaces.models import Turn
from workspaces.prepared import fetch
from workspaces.resources import Resource, Resources
from workspaces.turns import changing_queue

BEGIN = """
    with root as (
        update tasks_step set variables = %s, started_at = clock_timestamp()
        where id = %s and token = %s and state = 'running' returning run_id, started_at
    )
    update tasks_run set state = 'running', started_at = coalesce(tasks_run.started_at, root.started_at)
    from root where id = root.run_id returning id
"""


def advance_root(context: RunContext, claim: Claim) -> Transition:
    if claim.passes and not claim.reopened:
        return finish_root(context, claim, claim.error)
    try:
        return start(context, claim)
    except Refusal as refusal:
        return finish_root(context, claim, str(refusal))


def finish_root(context: RunContext, claim: Claim, error: str) -> Transition:
    with changing_run(context.run.pk, durable=True):
        if still_holds(claim):
            context.next_run = end_run(context.run, Run.State.FAILED if error else Run.State.SUCCEEDED, error)
    return ledger.already(0)


def start(context: RunContext, claim: Claim) -> Transition:
    run = context.run
    document = None
    if not ledger.query("select from tasks_runplan where run_id = %s", [run.pk]):
        context.plan = context.make_plan()
        document = PLAN.dump_json(context.plan).decode()
    with changing_run(run.pk):
        if not still_holds(claim):
            return ledger.already(0)
        if document:
            fetch("insert into tasks_runplan (run_id, document) values (%s, %s)", [run.pk, document])
        if not has_turn(context):
            still_holds(claim, state=Step.State.WAITING)
            return ledger.already(0)
    require_run_globals(run, snapshots_by_code(run.snapshots))
    if claim.passes:
        refuse_if_stale(run, context.plan)
    variables = starting_variables(context, claim)
    if run.is_debug:
        copy_for_debugging(context)
    with changing_run(run.pk):
        if not ledger.query(BEGIN, [json.dumps(variables), claim.id, claim.token]):
            return ledger.already(0)
        block = context.plan.root
        return ledger.already(
            (lay_out_again(context, claim, block) if claim.passes else lay_out(context, claim, block, 1)).apply()
        )


def has_turn(context: RunContext) -> bool:
    """Under the queue's lock, so that whatever lets the run in later finds its root waiting, and wakes it."""
    run, resources = context.run, context.plan.resources
    if run.is_debug:
        resources = Resources.of(reads=[Resource(context.site.schema, code) for code in context.copied])
    with changing_queue():
        if run.is_held and awaited(run):
            return False
        take_turn(run, resources)
    if run.is_held:
        fetch("update tasks_run set is_held = false where id = %s", [run.pk])
    return bool(ledger.query("select from workspaces_turn where run_id = %s and granted", [run.pk]))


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


def copy_for_debugging(context: RunContext) -> None:
    from tasks.debug.copies import make_copies

    make_copies(context.run, context.copied)
    with changing_queue():
        Turn.objects.filter(run_id=context.run.pk).delete()
