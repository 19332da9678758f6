"""A run's root step: it plans, waits for other runs and for its turn, lays out the DTP, and ends the run."""

import json

from tasks.definition.freezing import snapshots_by_code
from tasks.execution.flow.layout import lay_out, lay_out_again
from tasks.execution.scope.frames import Frame, deserialize_variables, serialize_variables
from tasks.execution.scope.run_scope import RunScope, dtp_parameters_at_start
from tasks.models import Run, Step
from tasks.planning.context import stored_variables_of
from tasks.runs.context import Container, RunContext
from tasks.runs.permissions import require_run_globals
from tasks.runs.plan_cache import Planned
from tasks.runs.staleness import refuse_if_stale, remaining
from tasks.runs.upstream_rows import require_upstream_rows
from tasks.state import admission, runs, steps
from tasks.state.admission import TurnAnswer
from tasks.state.locks import changing_run
from tasks.state.steps import TAKEN_AWAY, Claim, Handover, Transition
from variables.scope import Variable, launch_arguments, source_globals
from workspaces import audit
from workspaces.errors import Forbidden, Refusal
from workspaces.locking import turns
from workspaces.locking.resources import Resource, Resources


def advance_root(context: RunContext, root: Claim) -> Transition | Handover:
    """Start or end a run. Its root is claimed once to start it, and again when all children have ended."""
    if root.passes and not root.reopened:
        return end_root(context, root, root.error)
    try:
        answer = admission.request_turn(context.run, root, *plan_once(context))
        if answer != TurnAnswer.TAKEN_AWAY:
            admission.narrow_twins(context.run, not context.plan.depends_on_values)
        if answer == TurnAnswer.GRANTED:
            return start(context, root)
        return steps.applied(TAKEN_AWAY if answer == TurnAnswer.TAKEN_AWAY else 0)
    except Refusal as refusal:
        return end_root(context, root, str(refusal))


def end_root(context: RunContext, root: Claim, error: str) -> Handover:
    if context.test:
        from tasks.testing.judging import judge

        judge(context, context.test, root.id, error)
    return runs.end_run(context.run, Run.State.FAILED if error else Run.State.SUCCEEDED, error, root)


def plan_once(context: RunContext) -> tuple[str | None, dict[str, list[str]]]:
    """Return the plan's document, unless that is stored already, and the labels of the turn that the run needs."""
    planned = Planned(context.plan) if context.is_planned else context.make_or_reuse_plan()
    document = None if context.is_planned else planned.document
    context.plan, context.is_planned = planned.plan, True
    return document, turns.labels_of(sources_of_copies(context)) if context.run.is_debug else planned.labels


def start(context: RunContext, root: Claim) -> Transition:
    """Begin a run that has its turn. What is checked here can no longer change before the run ends."""
    run = context.run
    try:
        if not context.test:
            require_run_globals(run, snapshots_by_code(run.snapshots))
    except Forbidden as refusal:
        # The event's fields are read only now, because each costs a query.
        audit.record(run.started_by, "run.refuse", f"run {run.pk} of {run.dtp}", run.workspace, str(refusal))
        raise
    if root.passes:
        refuse_if_stale(run, context.plan)
    if run.awaited_dtps or run.upstream_runs:
        require_upstream_rows(run, remaining(context.plan, context.plan.root, Step.objects.get(pk=root.id)))
    context.root = Container(root.id, starting_variables(context, root))
    variables = json.dumps(context.root.variables)
    if context.test:
        from tasks.testing.judging import set_up

        set_up(context, context.test)
    elif run.is_debug:
        copy_for_debugging(context)
    if not root.passes:
        return runs.begin(root, variables, lay_out(context, root, context.plan.root, 1))
    with changing_run(run.pk):
        if runs.begin(root, variables, steps.applied(0)).apply() == TAKEN_AWAY:
            return steps.applied(TAKEN_AWAY)
        return lay_out_again(context, root, context.plan.root)


def starting_variables(context: RunContext, claim: Claim) -> dict[str, object]:
    """Return the run's starting variables. A resumed run keeps its values, and evaluates only new parameters."""
    run, definition = context.run, context.definition(context.dtp)
    before = (Step.objects.get(pk=claim.id).variables if claim.passes else None) or {"parameters": {}, "stored": {}}
    if context.test:
        stored = {name: Variable(text, "stored, given by the test") for name, text in context.test.variables.items()}
    elif claim.passes:
        stored = deserialize_variables(before["stored"])
    else:
        stored = stored_variables_of(run.workspace, run.environment)
    outside = RunScope(context, Frame(claim.id, True, context.plan.root, definition, {}, None, stored))
    declared = definition.frozen.dtp.parameters
    given = launch_arguments(run.parameters) | deserialize_variables(before["parameters"])
    given = {name: variable for name, variable in given.items() if name in declared}
    try:
        parameters = dtp_parameters_at_start(outside, context.dtp, given, is_call=False)
    except Refusal:
        # The message may quote a stored variable.
        steps.save_details(claim, globals_used=list(source_globals(filter(None, outside.seen.values()))))
        raise
    return {"parameters": serialize_variables(parameters), "stored": serialize_variables(stored)}


def sources_of_copies(context: RunContext) -> Resources:
    return Resources.of(reads=[Resource(context.site.schema, code) for code in context.copied if not context.test])


def copy_for_debugging(context: RunContext) -> None:
    from tasks.debug.copies import make_copies
    from tasks.debug.overlays import slices_by_target

    make_copies(context.run, context.copied, slices_by_target(context))
    admission.give_up_turn(context.run)
