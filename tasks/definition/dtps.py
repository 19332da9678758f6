"""Creating, saving and deleting DTPs. A document has the keys of the workspace file.

Each function checks the actor's permission, and raises DefinitionError for invalid structure and Conflict for a stale
`revision`. A revision of None overwrites whatever is stored.
"""

from dataclasses import replace
from typing import Any

from django.db import transaction

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.editing import check_dependants, commit, editing, entry_draft, whole_draft
from tasks.definition.query_check import with_loops_checked
from tasks.definition.renaming import Renames, with_loops_renamed
from tasks.definition.results import forget_results_of_deleted_runs
from tasks.definition.scope import Names
from tasks.definition.starts import check_all_triggers
from tasks.definition.store import HEAD, Draft, Saved, last_change
from tasks.documents.errors import Conflict, DefinitionError, Place
from tasks.models import Dtp, Run, Schedule, Trigger
from tasks.schema.spec import DtpSpec
from tasks.schema.validation import Document, validated
from workspaces import audit
from workspaces.errors import NotFound, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require
from workspaces.utilities.bulk_delete import delete_in_bulk


def create_dtp(actor: User, workspace: Workspace, document: DtpSpec | Document) -> Saved:
    """Create a DTP with the activities in the document."""
    require(actor, Action.EDIT, workspace)
    spec = validated(DtpSpec, document)
    with editing(workspace) as catalog:
        if spec.code in catalog.rows:
            raise DefinitionError(Place(path=("code",)), f"There is a DTP {spec.code} already. Choose another code.")
        draft = whole_draft(spec, "Created the DTP")
        draft.action = "dtp.create"
        return commit(actor, catalog, [draft])[0]


def save_dtp(
    actor: User, dtp: Dtp, document: DtpSpec | Document, revision: int | None, renamed_loops: Renames | None = None
) -> Saved:
    """Save the DTP's own document: description, parameters, loops, schedule and overlap. Its activities stay.

    `revision` is `Dtp.revision`. `renamed_loops` maps old codes of loops to new ones, and their members follow.
    """
    require(actor, Action.EDIT, dtp)
    spec = spec_for(dtp, document)
    if spec.activities:
        raise DefinitionError(
            Place(dtp.code, path=("activities",)), "Activities are saved one by one, or with the whole DTP."
        )
    with editing(dtp.workspace) as catalog:
        row, stored = locked_dtp(catalog, dtp)
        if revision not in (None, row.revision):
            raise Conflict(f"the DTP {dtp}", row.document, row.revision)
        loops = {old: new for old, new in (renamed_loops or {}).items() if old != new}
        activities = {code: with_loops_renamed(one, loops) for code, one in stored.activities.items()}
        draft = Draft(Outline(spec, activities), "Changed the DTP", submitted={HEAD}, loop_renames=loops)
        saved = commit(actor, catalog, [draft])[0]
        return replace(saved, warnings=with_loops_checked(Names(catalog, draft.dtp), saved.warnings))


def replace_dtp(actor: User, dtp: Dtp, document: DtpSpec | Document, revision: int | None) -> Saved:
    """Save the DTP as an import does: whole, if the document lists activities. `revision` is `last_change(dtp)`."""
    require(actor, Action.EDIT, dtp)
    spec = spec_for(dtp, document)
    with editing(dtp.workspace) as catalog:
        require_latest(locked_dtp(catalog, dtp)[0], revision)
        draft = entry_draft(catalog, spec, "Replaced the DTP")
        draft.follows_templates = True
        return commit(actor, catalog, [draft])[0]


def delete_dtp(actor: User, dtp: Dtp, revision: int | None = None) -> None:
    """Delete the DTP with its runs, versions and history. `revision` is `last_change(dtp)`."""
    require(actor, Action.EDIT, dtp.workspace)
    with editing(dtp.workspace) as catalog:
        row = locked_dtp(catalog, dtp)[0]
        require_latest(row, revision)
        catalog.drafts[dtp.code] = None
        check_dependants(catalog)
        check_all_triggers(catalog)
        remove_dtp(actor, row)


def remove_dtp(actor: User, dtp: Dtp) -> None:
    """Delete a DTP inside `editing`. The caller has checked that no definition refers to it."""
    require(actor, Action.EDIT, dtp.workspace)
    # Lock the schedule and the triggers before the DTP, as the scheduler does.
    Schedule.objects.filter(pk=dtp.pk).delete()
    Trigger.objects.filter(dtp=dtp.pk).delete()
    row = Dtp.objects.select_for_update().get(pk=dtp.pk)
    if row.live_version_id:
        require(actor, Action.ADMINISTER, dtp.workspace)
    # Lock the finished runs, so that none is resumed after the check.
    list(row.runs.exclude(state__in=Run.ACTIVE).select_for_update().values_list("pk"))
    if run := row.runs.filter(state__in=Run.ACTIVE).first():
        raise Refusal(f"The run {run} of {dtp} has not ended. Wait for it or cancel it, then delete the DTP.")
    audit.record(actor, "dtp.delete", dtp, dtp.workspace)
    delete_in_bulk(row.runs.all())
    row.delete()
    transaction.on_commit(forget_results_of_deleted_runs, robust=True)


def whole_document(dtp: Dtp) -> dict[str, Any]:
    """Return the stored DTP with its activities, in the form that `replace_dtp` accepts."""
    return {**dtp.document, "activities": list(dtp.activities.order_by("pk").values_list("document", flat=True))}


def spec_for(dtp: Dtp, document: DtpSpec | Document) -> DtpSpec:
    spec = validated(DtpSpec, document if isinstance(document, DtpSpec) else {"code": dtp.code, **document})
    if spec.code != dtp.code:
        raise DefinitionError(
            Place(dtp.code, path=("code",)),
            "A DTP keeps its code when it is saved. Rename it, so that references follow.",
        )
    return spec


def locked_dtp(catalog: Catalog, dtp: Dtp) -> tuple[Dtp, Outline]:
    """Return the DTP's row and outline, as read under the editing lock."""
    row, stored = catalog.rows.get(dtp.code), catalog.stored(dtp.code)
    if not (row and stored and row.pk == dtp.pk):
        raise NotFound(f"The DTP {dtp} has been deleted.")
    return row, stored


def require_latest(dtp: Dtp, revision: int | None) -> None:
    if revision is not None and revision != (latest := last_change(dtp)):
        raise Conflict(f"the DTP {dtp}", whole_document(dtp), latest)
