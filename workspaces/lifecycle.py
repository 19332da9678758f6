"""Creating a workspace and changing its settings."""

import re
from contextlib import AbstractContextManager, nullcontext

from workspaces import audit
from workspaces.accounts.notifications import notify
from workspaces.accounts.role_holders import all_admins
from workspaces.datasets.changes import Change, changing
from workspaces.datasets.definitions import create_datasets, spec_of
from workspaces.errors import Refusal, suggestion
from workspaces.models import Environment, User, Workspace
from workspaces.models.user import SYSTEM_NAME
from workspaces.permissions import Action, require, require_system_administrator
from workspaces.warehouse import logins
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.locks import lock_name
from workspaces.warehouse.names import SCHEMA_ENDINGS, Site

SYSTEM_SCHEMAS = ("public", "tierflow", "information_schema")
MAX_NAME_LENGTH = 200


class StaleWorkspace(Refusal):
    """Someone else saved the settings first."""


def create_workspace(
    actor: User,
    code: str,
    name: str = "",
    timezone: str = "UTC",
    mode: str = Workspace.Mode.BASIC,
    distributed: bool = False,
    change: Change | None = None,
) -> Workspace:
    """Create a workspace with its schemas and logins. Pass `change` to include this in a larger change."""
    require_system_administrator(actor, "create a workspace")
    workspace = Workspace(code=code, name=name or code, timezone=timezone, mode=mode, distributed=distributed)
    with _join_or_start_change(change) as change:
        # Create one workspace at a time, because the schemas of two different codes can collide.
        lock_name(change.owner, "workspaces")
        check_code(code)
        _check_settings(change.owner, workspace)
        workspace.save()
        for environment in workspace.environments:
            logins.provision(change.owner, Site.of(workspace, environment))
        audit.record(actor, "workspace.create", workspace, workspace)
        if actor.username != SYSTEM_NAME:
            from workspaces.accounts.members import set_role

            set_role(actor, workspace, actor, "admin")
    return workspace


def update_workspace(
    actor: User,
    workspace: Workspace,
    name: str | None = None,
    timezone: str | None = None,
    mode: str | None = None,
    distributed: bool | None = None,
    four_eyes: bool | None = None,
    revision: int | None = None,
    change: Change | None = None,
) -> list[str]:
    """Change the settings that are not None, and return a sentence for each change.

    `workspace` is updated in place. The admin role is required only if a setting differs.
    """
    given = {"name": name, "timezone": timezone, "mode": mode, "distributed": distributed, "four_eyes": four_eyes}
    if all(value in (None, getattr(workspace, setting)) for setting, value in given.items()):
        return []
    require(actor, Action.ADMINISTER, workspace)
    with _join_or_start_change(change) as change:
        saved = Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk)
        if revision is not None and revision != saved.revision:
            raise StaleWorkspace(f"Someone else has changed the settings of {saved}. Review them, and save again.")
        changed = {setting: value for setting, value in given.items() if value not in (None, getattr(saved, setting))}
        _check_settings_may_change(actor, saved, set(changed))
        for setting, value in changed.items():
            setattr(saved, setting, value)
        _check_settings(change.owner, saved)
        saved.revision += 1
        saved.save()
        if "mode" in changed:
            _add_development(change, actor, saved)
        for environment in saved.environments if "timezone" in changed else ():
            logins.set_bi_defaults(change.owner, Site.of(saved, environment))
            # The end of the change then makes the views again.
            change.stale_access.setdefault(saved.pk, set())
        lines = [f"Workspace {saved}: set {setting} to {value}." for setting, value in changed.items()]
        audit.record(actor, "workspace.save", saved, saved, "\n".join(lines))
        if changed.get("four_eyes") is False:
            _announce_end_of_four_eyes(actor, saved)
    workspace.refresh_from_db()
    return lines


def check_code(code: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", code):
        raise Refusal(
            f"{code!r} is not a workspace code. Use up to 32 lower-case letters, digits and underscores, "
            "starting with a letter."
        )
    # A basic workspace may become Dev-Prod, so the names of its development schemas are reserved too.
    schemas = {code + ending for ending in SCHEMA_ENDINGS}
    if any(schema in SYSTEM_SCHEMAS or schema.startswith("pg_") for schema in schemas):
        raise Refusal(f"The code {code} collides with a system schema. Choose another.")
    colliding_codes = {schema.removesuffix(ending) for schema in schemas for ending in SCHEMA_ENDINGS}
    if existing := Workspace.objects.filter(code__in=colliding_codes).first():
        if existing.code == code:
            raise Refusal(f"There is a workspace {code} already. Choose another code.")
        raise Refusal(f"The code {code} collides with the schemas of the workspace {existing}. Choose another.")


def _join_or_start_change(change: Change | None) -> AbstractContextManager[Change]:
    return nullcontext(change) if change else changing(None)


def _check_settings(owner: Connection, workspace: Workspace) -> None:
    from zoneinfo import available_timezones

    if not (workspace.name.isprintable() and 0 < len(workspace.name) <= MAX_NAME_LENGTH):
        raise Refusal(f"The name of a workspace must be one line of 1 to {MAX_NAME_LENGTH} characters.")
    if workspace.mode not in Workspace.Mode.values:
        raise Refusal(f"{workspace.mode!r} is not a mode. Use {' or '.join(Workspace.Mode.values)}.")
    if workspace.four_eyes and not workspace.is_dev_prod:
        raise Refusal(
            "Four eyes require a Dev-Prod workspace, because in a basic one every saved change runs at once. "
            "Change the mode too."
        )
    if workspace.timezone == "UTC":
        return
    zones = available_timezones() - {"localtime"}
    known_to_server = "select from pg_timezone_names where name = %s limit 1"
    if workspace.timezone not in zones or not owner.execute(known_to_server, [workspace.timezone]).rowcount:
        hint = suggestion(workspace.timezone, zones - {workspace.timezone})
        raise Refusal(f"{workspace.timezone!r} is not a time zone. Use a name such as Europe/Berlin.{hint}")


def _check_settings_may_change(actor: User, workspace: Workspace, settings: set[str]) -> None:
    if "mode" in settings and workspace.is_dev_prod:
        raise Refusal(
            f"{workspace} cannot go back to basic: development's rows would be lost, and unpublished work would run "
            "in production. Keep mode dev_prod, or import its file under another code."
        )
    if "distributed" in settings:
        require_system_administrator(actor, "change whether a workspace uses distributed workers")


def _announce_end_of_four_eyes(actor: User, workspace: Workspace) -> None:
    audit.record(actor, "workspace.four_eyes_off", workspace, workspace)
    text = f"{actor} switched four eyes off in {workspace}. Admins can now publish their own changes."
    notify(all_admins(workspace), text, f"/w/{workspace}/settings/")


def _add_development(change: Change, actor: User, workspace: Workspace) -> None:
    logins.provision(change.owner, Site.of(workspace, Environment.DEV))
    specs = [spec_of(dataset) for dataset in workspace.datasets.filter(environment=Environment.PROD)]
    create_datasets(change, actor, workspace, Environment.DEV, specs)
    for share in workspace.shares.all() | workspace.shares_received.all():
        change.stale_access[share.workspace_id].add(share.dataset)
