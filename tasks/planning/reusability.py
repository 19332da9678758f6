"""Deciding from its definition whether an activity could be reused. docs/reuse.md lists the rules."""

from collections.abc import Mapping, Sequence
from typing import Any

from tasks.loadings.base import Loading
from tasks.operations.base import Operation
from tasks.planning.plan import Reusable
from tasks.planning.static_scope import PlanningContext
from tasks.planning.stored_analysis import Analysis
from tasks.schema.code import property_piece
from tasks.schema.spec import ActivitySpec


def reusability_of(
    activity: ActivitySpec,
    loadings: Sequence[Loading],
    operations: Sequence[Operation[Any]],
    analyses: Mapping[str, Analysis],
    planning_context: PlanningContext,
) -> Reusable | str:
    """Return what a run must still check before it keeps the result, or the reason why the activity always runs.

    `analyses` has all the activity's SQL, keyed by place.
    """
    for loading in loadings:
        if not loading.is_repeatable:
            return f"It loads from {loading.origin}."
    for operation in operations:
        if not operation.is_repeatable:
            return f"Its {operation.label} operation is never reused."
    own = planning_context.schema
    schemas = {None, f"{own}_reporting", *planning_context.schemas.values()}
    for place, analysis in analyses.items():
        foreign = (f"{schema}.{name}" for schema, name in sorted(analysis.tables, key=str) if schema not in schemas)
        if obstacle := analysis.repeatability.obstacle or next(foreign, ""):
            return f"Its {place} uses {obstacle}, which is not known to be repeatable."
    found = [analysis.repeatability for analysis in analyses.values()]
    made = {name for each in found for name in each.made_tables}
    changed = {name for each in found for name in each.changed_tables} - (made - {activity.target})
    if not activity.empty and (changed or loadings or any(operation.needs_target for operation in operations)):
        return "It changes its target without emptying it first."
    if reason := reason_from_own_rows(activity, analyses, own):
        return reason
    cast_columns = {name for each in found for name in each.cast_columns}
    if cast_columns and (made or any(not loading.datasets_read for loading in loadings)):
        return f"It casts {min(cast_columns)} to a date or time, and that column could be text."
    return Reusable(tuple(sorted(made)), tuple(sorted(cast_columns)))


def reason_from_own_rows(activity: ActivitySpec, analyses: Mapping[str, Analysis], own: str) -> str:
    """Return a reason if the activity reads rows that it replaces afterwards, as a second run would see others."""

    def reads_target(analysis: Analysis, layer: str) -> bool:
        return (layer, activity.target) in {(schema or own, name.partition("$")[0]) for schema, name in analysis.tables}

    for piece in filter(None, [property_piece(activity, "condition"), property_piece(activity, "slice")]):
        if activity.empty and reads_target(analyses[piece.place], own):
            return f"Its {piece.place} reads its target."
    if activity.update_reporting and any(reads_target(each, f"{own}_reporting") for each in analyses.values()):
        return "It reads the reporting copy that it replaces."
    return ""
