"""Saving the settings, globals, definitions and people of a file, inside an import's change."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models.functions import Lower

from tasks.definition.catalog import Catalog
from tasks.definition.editing import commit, entry_draft
from tasks.definition.history import differences
from tasks.definition.store import HEAD, Saved, only_tests_differ
from tasks.schema.spec import DtpSpec
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.pruning import prune_members
from tasks.workspace_file.report import Report
from tasks.workspace_file.schema import WorkspaceFile
from tasks.workspace_file.state import SETTINGS, Item
from tasks.workspace_file.templates import MAX_NAMED, import_template, pins_left_behind
from variables.globals import save_global
from workspaces.accounts.members import Member, roles_of, set_roles
from workspaces.accounts.stewards import set_stewards, steward_names
from workspaces.calendars import save_calendar
from workspaces.datasets.changes import Change
from workspaces.datasets.following import follow_queries
from workspaces.errors import Refusal
from workspaces.lifecycle import create_workspace, update_workspace
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.utilities.phrases import listed


def import_followers(
    change: Change, actor: User, file: WorkspaceFile, report: Report, locator: Locator, allow_data_loss: bool
) -> None:
    targets = {activity.target or "" for dtp in file.dtps for activity in dtp.activities}
    targets.update(entry.code for entry in file.datasets)
    followed = follow_queries(change, actor, report.workspace, allow_data_loss, targets)
    report.changes += followed.lines
    report.warnings += map(locator.describe, followed.warnings)


def import_settings(
    change: Change, actor: User, file: WorkspaceFile, workspace: Workspace | None, locator: Locator
) -> Report:
    settings: dict[str, Any] = file.model_dump(include=set(SETTINGS), exclude_none=True)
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
        report.warnings += map(locator.describe, [*warnings, *pins_left_behind(catalog, entry, file.dtps)])
    with locator.at("dtps"):
        specs = (with_order(catalog, spec) for spec in file.dtps)
        drafts = [entry_draft(catalog, spec, "Imported the workspace file") for spec in specs]
        for saved in commit(actor, catalog, drafts):
            report.changes += describe(saved)
            report.warnings += map(locator.describe, saved.warnings)
            report.notices += saved.warnings


def with_order(catalog: Catalog, spec: DtpSpec) -> DtpSpec:
    """Keep the stored Order. Without one a run may be refused, and files from before it existed cannot have it."""
    order = catalog.rows[spec.code].document.get("order") if spec.code in catalog.rows else None
    return spec.model_copy(update={"order": order}) if order and not spec.order else spec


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
        elif difference.code or not only_tests_differ({HEAD: difference.before}, {HEAD: difference.after}):
            codes_by_kind[difference.kind].append(difference.code or "its own settings")
    if HEAD in change.after:
        old, new = (
            {each["code"]: each for each in side[HEAD].get("tests", ())} for side in (change.before, change.after)
        )
        for code in (code for code, test in new.items() if json.dumps(test) != json.dumps(old.get(code))):
            codes_by_kind["changed" if code in old else "added"].append(f"the test {code}")
        removed += [f"the test {code}" for code in old if code not in new]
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


def import_people(actor: User, file: WorkspaceFile, report: Report, locator: Locator, pruned: Sequence[Item]) -> None:
    """Set the members and the stewards. An admin who gives up the role does so last, to be able to finish."""
    own = {name: role for name, role in file.members.items() if name == actor.username and role != "admin"}
    import_members(actor, {name: role for name, role in file.members.items() if name not in own}, report, locator)
    stewards = steward_names(report.workspace)
    for index, entry in enumerate(file.datasets):
        if entry.stewards is not None and list(entry.stewards) != stewards[entry.code]:
            with locator.at("datasets", index, "stewards"):
                report.changes += set_stewards(actor, report.workspace, entry.code, entry.stewards)
    with locator.at("members"):
        report.changes += prune_members(actor, report.workspace, pruned)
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
