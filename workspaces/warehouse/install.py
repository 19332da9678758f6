"""Tierflow's own objects in the datasets' database."""

from pathlib import Path

from workspaces.models import Workspace
from workspaces.warehouse import logins
from workspaces.warehouse.access import sync_access
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Login, Site, role_prefix


def install() -> None:
    """Safe to repeat: every start brings the functions up to this version, and puts the logins right."""
    with connect_as_owner() as owner, owner.transaction():
        logins.lock_roles(owner)
        owner.execute(Path(__file__).with_name("functions.sql").read_bytes())
        logins.create_groups(owner)
        repair_logins(owner)


def repair_logins(owner: Connection) -> None:
    """Reset all of Tierflow's own logins. Where they are missing, as after a move to another server, make them."""
    present = {
        name
        for (name,) in owner.execute("select rolname from pg_roles where starts_with(rolname, %s)", [role_prefix()])
    }
    endings = tuple(f"_{kind}" for kind in logins.OWN_LOGINS)
    logins.reset_logins(owner, [name for name in present if name.endswith(endings)])
    workspaces = list(Workspace.objects.all())
    sites = [Site.of(workspace, environment) for workspace in workspaces for environment in workspace.environments]
    if missing := [site for site in sites if site.login(Login.RUNNER) not in present]:
        for site in missing:
            logins.provision(owner, site)
        for workspace in workspaces:
            sync_access(owner, workspace)
