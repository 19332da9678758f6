"""Updating references when an activity, an output or a loop is renamed."""

from collections.abc import Callable, Mapping

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.store import HEAD, Draft
from tasks.definition.uses import activities_using
from tasks.schema.dtp_tests import OUTPUT_KEYS, rename_activities, rename_keys
from tasks.schema.spec import ActivitySpec, DtpSpec

Renames = Mapping[str, str]
"""A mapping from old names to new names."""


def propagate_renames(catalog: Catalog, draft: Draft) -> list[Draft]:
    """Update the references to what the draft renames, and return drafts for the other DTPs that refer to it."""
    outputs = draft.output_renames
    for code, activity in draft.dtp.activities.items():
        if code not in draft.submitted:
            draft.dtp.activities[code] = with_references_renamed(activity, draft.renames, outputs)
    if HEAD not in draft.submitted:
        draft.dtp = Outline(with_tests_following(draft.dtp.head, draft.renames, outputs), draft.dtp.activities)
    prefix = f"{draft.code}/"
    codes = {prefix + old: prefix + new for old, new in draft.renames.items()}
    outputs = {prefix + code: renames for code, renames in outputs.items() if renames}
    if not (codes or outputs):
        return []
    rows = activities_using(catalog.workspace, *(f"after:{name}" for name in {*codes, *outputs}))
    tested = (code for code, row in catalog.rows.items() if prefix in str(row.document.get("tests", "")))
    drafts = []
    for other in filter(None, map(catalog.stored, sorted({*(row.dtp.code for row in rows), *tested} - {draft.code}))):
        activities = {
            code: with_references_renamed(activity, codes, outputs) for code, activity in other.activities.items()
        }
        head = with_tests_following(other.head, codes, outputs)
        drafts.append(Draft(Outline(head, activities), f"Followed a rename in {draft.code}", carried=True))
    return drafts


def with_tests_following(head: DtpSpec, codes: Renames, outputs: Mapping[str, Renames]) -> DtpSpec:
    if not head.tests or not (codes or any(outputs.values())):
        return head
    document = head.document()
    for test in document["tests"]:
        for name, values in (entry for key in OUTPUT_KEYS for entry in test.get(key, {}).items()):
            rename_keys(values, renaming(outputs.get(name, {})))
        rename_activities(test, renaming(codes))
    return DtpSpec.model_validate(document)


def renaming(renames: Renames) -> Callable[[str], str]:
    return lambda name: renames.get(name, name)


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
