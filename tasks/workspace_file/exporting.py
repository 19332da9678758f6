"""Exporting a workspace as a file or a folder, without secrets or controlled values."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.editing import editing
from tasks.definition.parameters import chosen_parameters
from tasks.definition.scope import Names
from tasks.models import Activity
from tasks.planning.order import sort_key
from tasks.schema.yaml_text import as_yaml
from tasks.workspace_file.baselines import note_export
from tasks.workspace_file.folder.archives import as_zip
from tasks.workspace_file.folder.code_places import safe_name
from tasks.workspace_file.folder.reading import read_folder
from tasks.workspace_file.folder.trees import DiskTree, MemoryTree
from tasks.workspace_file.folder.writing import FolderWriter, Update, folder_files, write_folder
from tasks.workspace_file.own_edits import edits_to_keep, note_entries, subject_of
from tasks.workspace_file.schema import FORMAT
from tasks.workspace_file.seeds import exported_rows, has_same_rows
from variables.globals import document_of
from workspaces import audit
from workspaces.accounts.members import roles_of
from workspaces.accounts.stewards import steward_names
from workspaces.calendars import calendar_document
from workspaces.datasets.definitions import spec_of
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require

Document = dict[str, Any]


def export_workspace(actor: User, workspace: Workspace) -> str:
    return as_yaml(workspace_document(actor, workspace))


def export_folder(actor: User, workspace: Workspace, folder: Path, overwrite: bool = False) -> Update:
    tree, document = DiskTree(folder), workspace_document(actor, workspace)
    writing = partial(FolderWriter, tree, document, partial(has_same_rows, workspace))
    update = (writer := writing()).update()
    if spared := [] if overwrite else edits_to_keep(actor, workspace, writer):
        update = writing(spared).update()
        update.kept = list(map(subject_of, spared))
    write_folder(tree, update)
    files = writing().old if update.written or update.removed else writer.old
    note_entries(workspace, (file.digest() for key, file in files.items() if key not in spared))
    return update


def export_zip(actor: User, workspace: Workspace) -> bytes:
    files = folder_files(workspace_document(actor, workspace))
    note_entries(workspace, read_folder(MemoryTree(files)).digests)
    return as_zip(safe_name(workspace.code), files)


def workspace_document(actor: User, workspace: Workspace) -> Document:
    """Return what an export contains, as a file or as a folder. In Dev-Prod, it describes development."""
    require(actor, Action.VIEW, workspace)
    # The lock prevents a rename between the reading of two DTPs.
    with editing(workspace) as catalog:
        workspace = catalog.workspace
        dtps = [dtp for code in sorted(catalog.rows) if (dtp := catalog.stored(code))]
        templates = template_documents(catalog, dtps)
        roles = roles_of(workspace).items()
        variables, datasets = global_documents(catalog, templates), dataset_documents(catalog)
        document = {
            "tierflow": FORMAT,
            "workspace": workspace.code,
            "based_on": [note_export(workspace, variables, datasets)],
            "name": workspace.name,
            "timezone": workspace.timezone,
            "mode": workspace.mode,
            "distributed": workspace.distributed,
            "four_eyes": workspace.four_eyes,
            "calendar": calendar_document(workspace),
            "members": dict(sorted((member.username, role) for member, role in roles if isinstance(member, User))),
            "globals": variables,
            "datasets": datasets,
            "templates": templates,
            "dtps": [dtp_document(catalog, dtp) for dtp in dtps],
        }
        audit.record(actor, "workspace.export", workspace, workspace)
    return without_empty(document)


def without_empty(document: Document) -> Document:
    return {key: value for key, value in document.items() if value}


def global_documents(catalog: Catalog, templates: list[Document]) -> list[Document]:
    """Return the globals that the workspace uses. Globals belong to the installation, so the rest are left out."""
    rows = Activity.objects.filter(dtp__workspace=catalog.workspace).values_list("uses", flat=True)
    uses = {use for row in (*rows, *(dtp.uses for dtp in catalog.rows.values())) for use in row}
    for template in templates:
        parameters = template.get("parameters", {}).items()
        uses.update(f"global:{name}" for name, parameter in parameters if parameter.get("type") == "global")
    return [document_of(variable) for name, variable in sorted(catalog.globals.items()) if f"global:{name}" in uses]


def dataset_documents(catalog: Catalog) -> list[Document]:
    guests = defaultdict(list)
    for code, guest in catalog.workspace.shares.values_list("dataset", "guest__code"):
        guests[code].append(guest)
    stewards, rows = steward_names(catalog.workspace), exported_rows(catalog.datasets.values())
    return [
        without_empty(
            spec_of(dataset).document()
            | {"shared_with": sorted(guests[code]), "stewards": stewards[code], "rows": rows.get(code)}
        )
        for code, dataset in sorted(catalog.datasets.items())
    ]


def template_documents(catalog: Catalog, dtps: list[Outline]) -> list[Document]:
    pinned = defaultdict(set)
    for operation in (one for dtp in dtps for activity in dtp.activities.values() for one in activity.operations):
        if operation.version:
            pinned[operation.template].add(operation.version)

    def version(code: str, number: int) -> Document:
        return {"code": code, "version": number} | catalog.templates[f"{code}:{number}"].document()

    return [
        version(code, newest)
        | without_empty({"earlier_versions": [version(code, number) for number in sorted(pinned[code] - {newest})]})
        for code, newest in sorted(catalog.templates.newest.items())
    ]


def dtp_document(catalog: Catalog, dtp: Outline) -> Document:
    names = Names(catalog, dtp)
    in_order = sorted(dtp.activities.values(), key=lambda activity: sort_key(activity.level, activity.code))
    activities = [one.model_copy(update={"parameters": chosen_parameters(names, one)}).document() for one in in_order]
    return dtp.head.document() | {"activities": activities}
