"""Saving, duplicating and deleting one activity. A document has the keys of the workspace file.

Each function checks the actor's permission, and raises DefinitionError for invalid structure (`place.path` names the
field) and Conflict for a stale `revision`, which is `Activity.revision`. A revision of None always overwrites.
"""

from dataclasses import replace

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.dtps import locked_dtp
from tasks.definition.editing import commit, editing
from tasks.definition.output_names import with_outputs_renamed
from tasks.definition.parameters import complete_parameters, stored_parameters
from tasks.definition.query_check import checked
from tasks.definition.renaming import Renames, propagate_renames
from tasks.definition.scope import Names
from tasks.definition.store import Draft, Saved
from tasks.definition.structure import missing, pin_templates
from tasks.documents.errors import Conflict, DefinitionError, Place
from tasks.models import Activity, Dtp
from tasks.schema.spec import MAX_ACTIVITIES, ActivitySpec
from tasks.schema.validation import Document, validated
from workspaces.models import User
from workspaces.permissions import Action, require


def create_activity(actor: User, dtp: Dtp, document: ActivitySpec | Document) -> Saved:
    """Add an activity to the DTP. `Saved.activity` is the new row."""
    require(actor, Action.EDIT, dtp)
    spec = validated(ActivitySpec, document)
    with editing(dtp.workspace) as catalog:
        return commit_activity(actor, catalog, dtp, spec, None, f"Added {spec.code}", {})


def save_activity(
    actor: User,
    dtp: Dtp,
    code: str,
    document: ActivitySpec | Document,
    revision: int | None,
    renamed_outputs: Renames | None = None,
    follow_templates: bool = True,
) -> Saved:
    """Replace the activity that is stored as `code`. The actor becomes its author, even if nothing changed.

    Another code in the document renames it, and `renamed_outputs` maps old names of outputs to new ones. References
    follow, in other DTPs too. A name in the code that the document does not list keeps its stored parameter.
    Without `follow_templates`, the listed parameters are saved as they are, even with another template or version.
    """
    require(actor, Action.EDIT, dtp)
    spec = validated(ActivitySpec, document)
    outputs = {old: new for old, new in (renamed_outputs or {}).items() if old != new}
    summary = f"Changed {code}" if spec.code == code else f"Renamed {code} to {spec.code}"
    with editing(dtp.workspace) as catalog:
        require_current(dtp, code, revision)
        stored, place = locked_dtp(catalog, dtp)[1], Place(dtp.code, spec.code)
        spec = pin_templates(catalog, place, spec)
        spec = with_outputs_renamed(Names(catalog, stored), place, spec, stored.activities[code], outputs)
        return commit_activity(actor, catalog, dtp, spec, code, summary, outputs, follow_templates)


def duplicate_activity(actor: User, dtp: Dtp, code: str, new_code: str) -> Saved:
    """Copy an activity under a new code, with its loadings, operations, parameters and outputs."""
    require(actor, Action.EDIT, dtp)
    with editing(dtp.workspace) as catalog:
        activities = locked_dtp(catalog, dtp)[1].activities
        if code not in activities:
            raise missing(Place(dtp.code), "activity", code, activities)
        copy = validated(ActivitySpec, activities[code].document() | {"code": new_code})
        return commit_activity(actor, catalog, dtp, copy, None, f"Duplicated {code} as {new_code}", {})


def delete_activity(actor: User, dtp: Dtp, code: str, revision: int | None) -> Saved:
    """Delete an activity, unless it is an upstream of another. It can be restored from the history."""
    require(actor, Action.EDIT, dtp)
    with editing(dtp.workspace) as catalog:
        require_current(dtp, code, revision)
        stored = locked_dtp(catalog, dtp)[1]
        rest = {other: activity for other, activity in stored.activities.items() if other != code}
        return commit(actor, catalog, [Draft(Outline(stored.head, rest), f"Deleted {code}", "activity.delete")])[0]


def unsaved_activity(
    dtp: Dtp, document: ActivitySpec | Document, code: str | None, stored: Outline | None = None
) -> tuple[Names, ActivitySpec]:
    """Return the activity as a save would store it.

    `code` is its stored code, and `stored` is its DTP if that has already been read.
    """
    catalog, spec = Catalog(dtp.workspace), validated(ActivitySpec, document)
    stored = stored or locked_dtp(catalog, dtp)[1]
    spec = pin_templates(catalog, Place(dtp.code, spec.code), spec)
    catalog.drafts[dtp.code] = outline = with_activity(stored, code, spec)
    names, old = Names(catalog, outline), stored.activities.get(code or "")
    return names, spec.model_copy(
        update={"parameters": complete_parameters(names, spec, stored_parameters(names, old, spec))}
    )


def with_activity(dtp: Outline, code: str | None, activity: ActivitySpec) -> Outline:
    others = {other: spec for other, spec in dtp.activities.items() if other != code}
    return Outline(dtp.head, others | {activity.code: activity})


def commit_activity(
    actor: User,
    catalog: Catalog,
    dtp: Dtp,
    spec: ActivitySpec,
    code: str | None,
    summary: str,
    outputs: Renames,
    follow_templates: bool = False,
) -> Saved:
    stored = locked_dtp(catalog, dtp)[1]
    if spec.code != code and spec.code in stored.activities:
        problem = f"There is an activity {spec.code} in {dtp} already. Choose another code."
        raise DefinitionError(Place(path=("code",)), problem)
    if code is None and len(stored.activities) >= MAX_ACTIVITIES:
        raise DefinitionError(
            Place(dtp.code), f"A DTP can have at most {MAX_ACTIVITIES:,} activities. Split it, and use a call."
        )
    draft = Draft(
        with_activity(stored, code, spec), summary, "activity.save", {spec.code}, claimed=True, remembers=True
    )
    draft.follows_templates = follow_templates
    draft.renames = {code: spec.code} if code and code != spec.code else {}
    draft.output_renames = {code: outputs} if code and outputs else {}
    others = propagate_renames(catalog, draft) if code else []
    saved = commit(actor, catalog, [draft, *others])[0]
    warnings = checked(Names(catalog, draft.dtp), draft.dtp.activities[spec.code], saved.warnings)
    return replace(saved, activity=saved.dtp.activities.get(code=spec.code), warnings=warnings)


def require_current(dtp: Dtp, code: str, revision: int | None) -> None:
    if not (row := dtp.activities.filter(code=code).first()):
        raise Conflict(f"the activity {code}", None, None)
    if revision not in (None, row.revision):
        raise Conflict(f"the activity {code}", row.document, row.revision)


def set_typology(actor: User, activity_id: int, typology: str, **signal: object) -> None:
    """Make an activity write another typology of its target, or none."""
    activity = Activity.objects.select_related("dtp__workspace").get(pk=activity_id)
    document = activity.document | {"typology": typology or None}
    save_activity(actor, activity.dtp, activity.code, document, activity.revision, follow_templates=False)
