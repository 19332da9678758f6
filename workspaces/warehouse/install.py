"""Tierflow's own objects in the datasets' database."""

import logging
from pathlib import Path

from django.db import transaction

from workspaces.models import Workspace
from workspaces.warehouse import logins
from workspaces.warehouse.access import sync_access
from workspaces.warehouse.closed_rows import repair_locks
from workspaces.warehouse.column_rules import repair_rules
from workspaces.warehouse.comments import write_comments
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.history import repair_history
from workspaces.warehouse.names import Login, Site, role_prefix
from workspaces.warehouse.table_renames import take_back_unfinished
from workspaces.warehouse.view_building import BrokenView, build_views


def install() -> None:
    """Install this version's SQL functions and repair the logins. This runs at every start and is safe to repeat."""
    with connect_as_owner() as owner, transaction.atomic(), owner.transaction():
        install_functions(owner)
        workspaces = list(Workspace.objects.all())
        for workspace in workspaces:
            take_back_renames(owner, workspace)
        repair_logins(owner)
        repair_history(owner)
        for workspace in workspaces:
            repair_workspace(owner, workspace)


def take_back_renames(owner: Connection, workspace: Workspace) -> bool:
    taken_back = [take_back_unfinished(owner, Site.of(workspace, each)) for each in workspace.environments]
    return any(taken_back)


def repair_workspace(owner: Connection, workspace: Workspace) -> None:
    """Make PostgreSQL match the definitions after a restore, or after a crash between a change's two commits."""
    repair_locks(owner, workspace)
    repair_rules(owner, workspace)
    repair_views(owner, workspace)
    write_comments(owner, workspace)


def repair_views(owner: Connection, workspace: Workspace) -> None:
    """Build the views after a restore or a crash. One that no longer works must not prevent the start."""
    try:
        with transaction.atomic(), owner.transaction():
            build_views(owner, workspace)
    except BrokenView as refusal:
        logging.getLogger(__name__).error("In the workspace %s: %s", workspace, refusal)


def install_functions(owner: Connection) -> None:
    logins.lock_roles(owner)
    for source in sorted(Path(__file__).parent.glob("*.sql")):
        owner.execute(source.read_bytes())
    logins.create_groups(owner)


def repair_logins(owner: Connection) -> None:
    """Reset Tierflow's own logins and their grants. Create missing logins, for example after a server move."""
    present = {
        name
        for (name,) in owner.execute("select rolname from pg_roles where starts_with(rolname, %s)", [role_prefix()])
    }
    endings = tuple(f"_{kind}" for kind in logins.OWN_LOGINS)
    logins.reset_logins(owner, [name for name in present if name.endswith(endings)])
    # Whoever changes a workspace's grants holds its row's lock.
    workspaces = list(Workspace.objects.order_by("pk").select_for_update(no_key=True))
    for site in (Site.of(workspace, each) for workspace in workspaces for each in workspace.environments):
        if site.login(Login.RUNNER) not in present:
            logins.provision(owner, site)
    # A crash between a change's two commits can leave grants that no share accounts for.
    for workspace in workspaces:
        sync_access(owner, workspace)
