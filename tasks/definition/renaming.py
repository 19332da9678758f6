"""Updating references when an activity, an output or a loop is renamed."""

from collections.abc import Mapping

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.store import Draft
from tasks.definition.uses import activities_using
from tasks.schema.spec import ActivitySpec

Renames = Mapping[str, str]
"""A mapping from old names to new names."""


def propagate_renames(catalog: Catalog, draft: Draft) -> list[Draft]:
    """Update the references to what the draft renames, and return drafts for the other DTPs that refer to it."""
    outputs = draft.output_renames
    for code, activity in draft.dtp.activities.items():
        if code not in draft.submitted:
            draft.dtp.activities[code] = with_references_renamed(activity, draft.renames, outputs)
    prefix = f"{draft.code}/"
    codes = {prefix + old: prefix + new for old, new in draft.renames.items()}
    outputs = {prefix + code: renames for code, renames in outputs.items() if renames}
    if not (codes or outputs):
        return []
    rows = activities_using(catalog.workspace, *(f"after:{name}" for name in {*codes, *outputs}))
    drafts = []
    for other in filter(None, map(catalog.stored, sorted({row.dtp.code for row in rows}))):
        activities = {
            code: with_references_renamed(activity, codes, outputs) for code, activity in other.activities.items()
        }
        drafts.append(Draft(Outline(other.head, activities), f"Followed a rename in {draft.code}", carried=True))
    return drafts


def with_references_renamed(activity: ActivitySpec, codes: Renames, outputs: Mapping[str, Renames]) -> ActivitySpec:
    if not any(name in codes or outputs.get(name) for name in activity.after):
        return activity
    parameters = dict(activity.parameters)
    for name, parameter in parameters.items():
        if (source := parameter.source) and (output := parameter.output):
            update = {"source": codes.get(source, source), "output": outputs.get(source, {}).get(output, output)}
            parameters[name] = parameter.model_copy(update=update)
    after = tuple(codes.get(name, name) for name in activity.after)
    return activity.model_copy(update={"after": after, "parameters": parameters})


def with_loops_renamed(activity: ActivitySpec, renames: Renames) -> ActivitySpec:
    if activity.loop not in renames and not any(operation.loop in renames for operation in activity.operations):
        return activity
    operations = tuple(
        operation.model_copy(update={"loop": renames.get(operation.loop or "", operation.loop)})
        for operation in activity.operations
    )
    loop = renames.get(activity.loop or "", activity.loop)
    return activity.model_copy(update={"loop": loop, "operations": operations})
