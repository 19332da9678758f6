"""A debug run's logins. They can write only its copies, and cannot read the real tables that were copied.

Other access comes through groups, so starting a debug run touches no other table, and shares apply automatically.
"""

from collections.abc import Collection

from django.db import transaction

from workspaces.models import Workspace
from workspaces.warehouse import logins
from workspaces.warehouse.access import READ, WRITE, dataset_group, sync_access
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.logins import debug_group, role_list
from workspaces.warehouse.names import Login, Site, quoted

DEBUG_LOGINS = """
    select rolname from pg_auth_members, pg_roles
    where roleid = %s::regrole and pg_roles.oid = member and rolname <> current_user
"""


def create_logins(owner: Connection, workspace: Workspace, site: Site, copied: Collection[str]) -> None:
    with transaction.atomic(), owner.transaction():
        # Whoever changes a workspace's grants holds this lock.
        workspace = Workspace.objects.select_for_update(no_key=True).get(pk=workspace.pk)
        named = owner.execute("select rolname from pg_roles where starts_with(rolname, %s)", [f"{debug_group(site)}$"])
        groups = {name for (name,) in named}
        hidden = {dataset_group(site, code) for code in copied}
        if hidden - groups:
            others = [name for (name,) in owner.execute(DEBUG_LOGINS, [quoted(debug_group(site))])]
            for group in hidden - groups:
                owner.execute(f"create role {quoted(group)}" + (f" role {role_list(others)}" if others else ""))
            sync_access(owner, workspace, copied)
        create_logins_in(owner, site, [debug_group(site), *(groups - hidden)])


def create_logins_in(owner: Connection, site: Site, groups: Collection[str]) -> None:
    own = list(map(site.login, logins.OWN_LOGINS))
    for login in own:
        logins.create_login(owner, login, groups)
    logins.reset_logins(owner, own)


def grant_copies(owner: Connection, site: Site, schemas: Collection[str] = ()) -> None:
    schema = ", ".join(map(quoted, schemas or [site.debug_schema]))
    for kind, rights in ((Login.RUNNER, WRITE), (Login.READER, READ)):
        owner.execute(f"grant usage on schema {schema} to {quoted(site.login(kind))}")
        owner.execute(f"grant {rights} on all tables in schema {schema} to {quoted(site.login(kind))}")


def drop_logins(owner: Connection, site: Site) -> None:
    if present := logins.existing_roles(owner, list(map(site.login, logins.OWN_LOGINS))):
        logins.end_backends(owner, present)
        owner.execute(f"drop owned by {role_list(present)}; drop role {role_list(present)}")
