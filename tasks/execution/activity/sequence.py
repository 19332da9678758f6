"""An activity, from its condition to its commit."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from tasks.documents.pieces import Piece
from tasks.engines.names import POSTGRESQL
from tasks.execution.activity.attempt import Attempt
from tasks.execution.activity.inputs import explaining_own_variables, meets_condition, resolve_inputs
from tasks.execution.activity.large_targets import copy_slice, index_conditions
from tasks.execution.activity.loadings import load
from tasks.execution.activity.loop_passes import loop_code, operation_passes
from tasks.execution.activity.operation_host import OperationHost
from tasks.execution.activity.reuse import Reused, allow_reuse, replay
from tasks.execution.activity.slices import bound_to_slice
from tasks.execution.scope.frames import pass_variables
from tasks.execution.scope.upstream_outputs import NoOutput
from tasks.operations.base import Operation
from tasks.planning.resource_usage import LOOP_INDEX, loop_piece
from tasks.schema.code import loadings_of, operations_of, property_piece
from tasks.schema.spec import ActivitySpec, LoopSpec
from tasks.transaction.record import Outcome
from tasks.transaction.target import Target
from variables.scope import LATER, Layer, Unresolved


def pieces_of(operations: Iterable[Operation[Any]]) -> list[Piece]:
    return [piece for operation in operations for piece in operation.pieces]


def run_activity(attempt: Attempt, activity: ActivitySpec) -> Outcome:
    try:
        if activity.engine == POSTGRESQL:
            return perform(attempt, activity)
        # Arrow takes long to import, and most processes never need it.
        from tasks.execution.activity.result_spool import with_result_spool

        return with_result_spool(attempt, activity, lambda: perform(attempt, activity))
    except Reused as reused:
        return replay(attempt, reused)


def perform(attempt: Attempt, activity: ActivitySpec) -> Outcome:
    definition = attempt.frame.definition
    condition, slice, row_filter = (property_piece(activity, key) for key in ("condition", "slice", "reporting_filter"))
    loadings = loadings_of(activity)
    operations = operations_of(activity, definition.frozen.templates)
    groups = [(loop, list(group)) for loop, group in groupby(operations, key=lambda operation: operation.loop)]

    unlooped = [condition, slice, *(piece for loading in loadings for piece in loading.pieces)]
    unlooped += [*pieces_of(each for each in operations if not each.loop), row_filter]
    try:
        values = resolve_inputs(attempt, activity, filter(None, unlooped), attempt.scope)
        for loop, looped in groups:
            if loop:
                resolve_ahead(attempt, activity, definition.loops[loop], pieces_of(looped))
    except (NoOutput, Unresolved) as absent:
        # The step that sets the value may have been skipped by the same condition. A name that nothing sets is a typo.
        is_typo = isinstance(absent, Unresolved) and absent.name not in attempt.context.plan.assigned
        if is_typo or meets_condition(attempt, activity):
            raise
        return attempt.ended("skipped")

    allow_reuse(attempt)
    if not meets_condition(attempt, activity):
        return attempt.ended("skipped")
    for listing in attempt.context.files.read_by(attempt.node.reads, attempt.is_stopped):
        attempt.watch.log(f"{listing.summary}\n")
    target, reporting = None, []
    if activity.target:
        target = Target(
            attempt.context, activity.target, activity.typology, attempt.fill(slice, values) if slice else None
        )
        if attempt.context.run.is_debug:
            copy_slice(attempt, target, activity.typology)
        else:
            index_conditions(attempt, target, activity, operations, values)
    with bound_to_slice(attempt, target):
        if target:
            if activity.empty:
                attempt.transaction.add(target.emptying())
            for loading in loadings:
                load(attempt, target, loading, values)
        for loop, looped in groups:
            if loop:
                repeat(attempt, activity, target, definition.loops[loop], looped)
            else:
                run_all(looped, OperationHost(attempt, target, values))
    if target and activity.update_reporting and attempt.context.updates_reporting:
        reporting = target.publishing(attempt.fill(row_filter, values) if row_filter else None)
    attempt.stop_if_asked()
    return attempt.transaction.commit(
        attempt.claim.token, reporting, attempt.watch.globals_used, list(activity.outputs)
    )


def run_all(operations: Iterable[Operation[Any]], host: OperationHost) -> None:
    for operation in operations:
        operation.run(host)


def resolve_ahead(attempt: Attempt, activity: ActivitySpec, loop: LoopSpec, pieces: Sequence[Piece]) -> None:
    """Resolve an operation loop's names in advance, so that an unresolved name fails before any statement runs."""
    with explaining_own_variables(activity):
        loop_code(attempt, loop)
    columns = attempt.node.columns.get(loop_piece(loop).place) if loop.kind == "for_each" else ()
    # If the query's text does not show its columns, any name could be one of them.
    with suppress(*([Unresolved] if columns is None else [])):
        resolve_inputs(
            attempt, activity, pieces, Layer(attempt.scope, dict.fromkeys([LOOP_INDEX, *(columns or ())], LATER))
        )


def repeat(
    attempt: Attempt, activity: ActivitySpec, target: Target | None, loop: LoopSpec, looped: list[Operation[Any]]
) -> None:
    for number, row in operation_passes(attempt, loop):
        attempt.stop_if_asked()
        attempt.pass_suffix = f", pass {number}"
        scope = Layer(attempt.scope, pass_variables(loop.code, number, row))
        values = resolve_inputs(attempt, activity, pieces_of(looped), scope)
        run_all(looped, OperationHost(attempt, target, values))
    attempt.pass_suffix = ""
