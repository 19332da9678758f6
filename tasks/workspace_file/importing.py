"""Creating or updating a workspace from its file, all or nothing."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db.models.functions import Lower

from tasks.definition.catalog import Catalog
from tasks.definition.editing import commit, editing, entry_draft
from tasks.definition.history import differences
from tasks.definition.query_check import check_dtps
from tasks.definition.store import HEAD, Saved
from tasks.documents.errors import DefinitionWarning
from tasks.schema.spec import DtpSpec
from tasks.workspace_file.datasets import check_writers, dataset_specs, import_datasets, locating_views
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.reader import read_yaml
from tasks.workspace_file.renames import Entry, due, every_code, import_renames, take_renames
from tasks.workspace_file.schema import WorkspaceFile, parse_file
from tasks.workspace_file.templates import import_template
from variables.globals import save_global
from workspaces import audit
from workspaces.accounts.members import Member, roles_of, set_roles
from workspaces.accounts.stewards import set_stewards
from workspaces.calendars import save_calendar
from workspaces.datasets.changes import Change, changing
from workspaces.datasets.following import follow_queries, with_followers
from workspaces.errors import NotFound, Refusal
from workspaces.lifecycle import create_workspace, update_workspace
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.spec import DatasetSpec
from workspaces.utilities.phrases import listed
from workspaces.warehouse.locks import OnWait

MAX_NAMED = 10


@dataclass
class Report:
    workspace: Workspace
    changes: list[str] = field(default_factory=list)
    """One sentence for each change. Empty if the workspace already matched the file."""
    warnings: list[str] = field(default_factory=list)
    notices: list[DefinitionWarning] = field(default_factory=list)
    """The warnings about DTPs, with their places."""


def import_workspace(
    actor: User, text: str | bytes, *, allow_data_loss: bool = False, on_wait: Callable[[str], None] | None = None
) -> Report:
    """Import a file, outside any transaction. A Refusal names the line and leaves everything unchanged.

    A change of columns waits for its turn among the runs, and `on_wait` receives the reason for waiting.
    """
    locator = Locator(read_yaml(text))
    renames = take_renames(locator)
    with locator.at():
        file = parse_file(locator.document)
    with locator.at("workspace"):
        existing = find_workspace(actor, file.workspace)
    return with_followers(partial(import_file, actor, file, renames, existing, locator, allow_data_loss, on_wait))


def import_file(
    actor: User,
    file: WorkspaceFile,
    renames: list[Entry],
    existing: Workspace | None,
    locator: Locator,
    allow_data_loss: bool,
    on_wait: OnWait,
    followers: set[str],
) -> Report:
    if existing:
        # An attempt that was rolled back may have changed its settings.
        existing.refresh_from_db()
    touching: list[DatasetSpec | str]
    if existing and any(entry.kind != "dtp" for entry in due(existing, renames)):
        # The entries can be compared with the stored datasets only after the renames.
        touching = [*every_code(existing), *(entry.code for entry in file.datasets)]
    else:
        touching = [*dataset_specs(file, existing, locator), *followers]
    # A user who may not change datasets must not be able to block runs by trying.
    may_edit = Workspace.objects.permitted(actor, Action.EDIT).filter(code=file.workspace).exists()
    with (
        locating_views(file, locator),
        changing(existing, None, touching if may_edit else (), "an import", on_wait) as change,
    ):
        report = import_settings(change, actor, file, existing, locator)
        workspace = report.workspace
        renamed, report.warnings = import_renames(change, actor, workspace, renames, locator)
        report.changes += renamed
        with editing(workspace) as catalog:
            import_globals(actor, file, report, locator)
            dataset_changes = import_datasets(change, actor, workspace, file, locator, allow_data_loss)
            report.changes += [line for lines in dataset_changes.values() for line in lines]
            import_definitions(actor, catalog, file, report, locator)
            check_writers(catalog, file, dataset_changes, locator)
        if may_edit or not existing:
            import_followers(change, actor, file, report, locator, allow_data_loss)
        import_people(actor, file, report, locator)
        if report.changes:
            audit.record(actor, "workspace.import", workspace, workspace, "\n".join(report.changes))
    # Only now do the tables have their new columns.
    report.warnings += map(locator.describe, check_dtps(workspace, [dtp.code for dtp in file.dtps], report.notices))
    return report


def import_followers(
    change: Change, actor: User, file: WorkspaceFile, report: Report, locator: Locator, allow_data_loss: bool
) -> None:
    targets = {activity.target or "" for dtp in file.dtps for activity in dtp.activities}
    targets.update(entry.code for entry in file.datasets)
    followed = follow_queries(change, actor, report.workspace, allow_data_loss, targets)
    report.changes += followed.lines
    report.warnings += map(locator.describe, followed.warnings)


def find_workspace(actor: User, code: str) -> Workspace | None:
    """Return the workspace, or None if the import will create it."""
    found = Workspace.objects.permitted(actor, Action.VIEW).filter(code=code).first()
    if not found and not actor.is_superuser:
        raise NotFound(f"There is no workspace {code}, and {actor} lacks permission to create one.")
    return found


def import_settings(
    change: Change, actor: User, file: WorkspaceFile, workspace: Workspace | None, locator: Locator
) -> Report:
    keys = {"name", "timezone", "mode", "distributed", "four_eyes"}
    settings: dict[str, Any] = file.model_dump(include=keys, exclude_none=True)
    if is_new := workspace is None:
        with locator.at("workspace"):
            shape = {key: settings.pop(key) for key in ("mode", "distributed") if key in settings}
            workspace = create_workspace(actor, file.workspace, change=change, **shape)
    assert workspace
    changes = []
    for key, value in settings.items():
        with locator.at(key):
            changes += update_workspace(actor, workspace, change=change, **{key: value})
    if file.calendar is not None:
        with locator.at("calendar"):
            changes += save_calendar(actor, workspace, file.calendar)
    return Report(workspace, [f"Created the workspace {workspace}."] if is_new else changes)


def import_globals(actor: User, file: WorkspaceFile, report: Report, locator: Locator) -> None:
    for index, spec in enumerate(file.globals):
        with locator.at("globals", index):
            changed = save_global(actor, spec)
        if changed == ["created"]:
            report.changes.append(f"Created the global variable {spec.name}.")
        elif changed:
            report.changes.append(f"Global variable {spec.name}: changed {', '.join(changed)}.")


def import_definitions(actor: User, catalog: Catalog, file: WorkspaceFile, report: Report, locator: Locator) -> None:
    for index, entry in enumerate(file.templates):
        with locator.at("templates", index):
            changes, warnings = import_template(actor, catalog, entry)
        report.changes += changes
        report.warnings += map(locator.describe, warnings)
    with locator.at("dtps"):
        drafts = [entry_draft(catalog, spec, "Imported the workspace file") for spec in file.dtps]
        for saved in commit(actor, catalog, drafts):
            report.changes += describe(saved)
            report.warnings += map(locator.describe, saved.warnings)
            report.notices += saved.warnings


def describe(saved: Saved) -> list[str]:
    if not (change := saved.change):
        return []
    if change.before.get(HEAD, True) is None:
        count = len(change.after) - 1
        return [f"Created the DTP {saved.dtp} with {count:,} {'activity' if count == 1 else 'activities'}."]
    codes_by_kind, removed = defaultdict(list), []
    for difference in differences(change):
        if difference.kind == "deleted":
            removed.append(f"the activity {difference.code}")
        else:
            codes_by_kind[difference.kind].append(difference.code or "its own settings")
    if HEAD in change.after:
        removed += removed_settings(change.before[HEAD], change.after[HEAD])
    lines = [f"{kind} {listed(codes, MAX_NAMED)}" for kind, codes in codes_by_kind.items()]
    return [f"DTP {saved.dtp}: {line}." for line in (*lines, *(f"removed {each}" for each in removed))]


def removed_settings(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    old, new = DtpSpec.model_validate(before), DtpSpec.model_validate(after)
    loops = {loop.code for loop in new.loops}
    return [
        *([f"the schedule {old.schedule.cron or ''}".strip()] if old.schedule and not new.schedule else []),
        *(f"a trigger of the kind {each.kind}" for each in old.triggers if each not in new.triggers),
        *(["the deadline"] if old.deadline and not new.deadline else []),
        *(f"the parameter {name}" for name in old.parameters if name not in new.parameters),
        *(f"the loop {loop.code}" for loop in old.loops if loop.code not in loops),
    ]


def import_people(actor: User, file: WorkspaceFile, report: Report, locator: Locator) -> None:
    """Set the members and the stewards. An admin who gives up the role does so last, to be able to finish."""
    own = {name: role for name, role in file.members.items() if name == actor.username and role != "admin"}
    import_members(actor, {name: role for name, role in file.members.items() if name not in own}, report, locator)
    for index, entry in enumerate(file.datasets):
        if entry.stewards is not None:
            with locator.at("datasets", index, "stewards"):
                report.changes += set_stewards(actor, report.workspace, entry.code, entry.stewards)
    import_members(actor, own, report, locator)


def import_members(actor: User, members: Mapping[str, str], report: Report, locator: Locator) -> None:
    held = roles_of(report.workspace)
    current = {member.username.lower(): role for member, role in held.items() if isinstance(member, User)}
    wanted = {name: role for name, role in members.items() if current.get(name.lower()) != role}
    if not wanted:
        return
    with locator.at("members"):
        Workspace.objects.get_permitted(actor, Action.ADMINISTER, pk=report.workspace.pk)
    named = User.people().alias(name=Lower("username")).filter(name__in=[name.lower() for name in wanted])
    users = {user.username.lower(): user for user in named}
    for name in (name for name in wanted if name.lower() not in users):
        with locator.at("members", name):
            raise Refusal(f"There is no user {name}. Create one with `tierflow adduser`, or remove the member.")
    roles: dict[Member, str | None] = {users[name.lower()]: role for name, role in wanted.items()}
    with locator.at("members"):
        set_roles(actor, report.workspace, roles)
    report.changes += [f"Member {name}: set the role to {role}." for name, role in wanted.items()]
