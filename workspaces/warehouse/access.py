"""Computing each table's grants from the datasets and shares, and applying them in PostgreSQL."""

import hashlib
from collections import defaultdict
from collections.abc import Collection

from workspaces.models import Dataset, Environment, Share, Workspace
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.file_datasets import close_tables
from workspaces.warehouse.locks import OnWait, lock_against_changes
from workspaces.warehouse.logins import debug_group, existing_roles, readers_of, role_list
from workspaces.warehouse.names import Login, Site, quoted, role_prefix

WRITE = "select, insert, update, delete, truncate"
PUBLISH = "select, insert, delete"
READ = "select"

Grants = dict[str, dict[str, str]]
"""The privileges of each role, by table and then by role."""

GRANTEES = """
    select name, array(select distinct pg_get_userbyid(grantee)::text from aclexplode(relacl))
    from unnest(%s::text[]) wanted(name), lateral (select relacl from pg_class where oid = to_regclass(name) offset 0) c
"""


def dataset_group(site: Site, code: str) -> str:
    """Return the role through which debug runs read a dataset after one of them has copied it."""
    return f"{debug_group(site)}${hashlib.sha256(code.encode()).hexdigest()[:10]}"


def shared_environment(host_is_dev_prod: bool, guest_environment: str) -> Environment:
    """Return the environment of the sharing workspace that a guest's environment reads."""
    return Environment(guest_environment) if host_is_dev_prod else Environment.PROD


def sync_access(
    owner: Connection, workspace: Workspace, codes: Collection[str] | None = None, on_wait: OnWait = None
) -> None:
    """Bring the grants on these datasets (by default all) up to date, in every environment."""
    datasets = Dataset.objects.filter(workspace=workspace, view="")
    datasets = datasets if codes is None else datasets.filter(code__in=codes)
    shares = list(Share.objects.filter(workspace=workspace).select_related("guest"))
    for environment in workspace.environments:
        site = Site.of(workspace, environment)
        own = [each for each in datasets if each.environment == environment]
        close_tables(owner, {quoted(site.schema, each.code): bool(each.files) for each in own})
        guests = _guest_roles(workspace, environment, shares)
        grant(
            owner,
            _wanted_grants(owner, site, own, guests),
            on_wait,
        )
        _sync_schema(owner, site, {role for roles in guests.values() for role in roles})


def _guest_roles(workspace: Workspace, environment: str, shares: list[Share]) -> dict[str, list[str]]:
    guests: dict[str, list[str]] = defaultdict(list)
    for share in shares:
        for guest_environment in share.guest.environments:
            if shared_environment(workspace.is_dev_prod, guest_environment) == environment:
                guests[share.dataset] += readers_of(Site.of(share.guest, guest_environment))
    return guests


def _wanted_grants(owner: Connection, site: Site, datasets: list[Dataset], guests: dict[str, list[str]]) -> Grants:
    runner, reader = site.login(Login.RUNNER), site.login(Login.READER)
    groups = existing_roles(owner, [dataset_group(site, dataset.code) for dataset in datasets])
    on_reporting = {runner: PUBLISH, reader: READ, site.login(Login.BI): READ, debug_group(site): READ}
    wanted: Grants = {}
    for dataset in datasets:
        table, reporting = layers(site.schema, site.reporting_schema, dataset)
        group = dataset_group(site, dataset.code)
        readers = [reader, group if group in groups else debug_group(site), *guests.get(dataset.code, ())]
        on_table = {runner: WRITE, **dict.fromkeys(readers, READ)}
        wanted |= dict.fromkeys(table.family, on_table)
        wanted |= dict.fromkeys(reporting.family, on_reporting)
    return wanted


def grant(owner: Connection, wanted: Grants, on_wait: OnWait = None) -> None:
    """Grant and revoke privileges until they match `wanted`. Roles that Tierflow does not own are not changed."""
    tables_of = defaultdict(list)
    for table, grantees in owner.execute(GRANTEES, [list(wanted)]):
        for role in wanted[table].keys() - grantees:
            tables_of[f"grant {wanted[table][role]}", f"to {quoted(role)}"].append(table)
        for role in _tierflow_roles(grantees) - wanted[table].keys():
            tables_of["revoke all", f"from {quoted(role)}"].append(table)
    lock_against_changes(owner, {table for tables in tables_of.values() for table in tables}, on_wait)
    for (verb, whom), tables in tables_of.items():
        owner.execute(f"{verb} on {', '.join(tables)} {whom}")


def _sync_schema(owner: Connection, site: Site, guests: set[str]) -> None:
    query = "select pg_get_userbyid(grantee) from pg_namespace, aclexplode(nspacl) where nspname = %s"
    present = _tierflow_roles([role for (role,) in owner.execute(query, [site.schema])]) - set(readers_of(site))
    if guests - present:
        owner.execute(f"grant usage on schema {quoted(site.schema)} to {role_list(guests - present)}")
    if present - guests:
        owner.execute(f"revoke all on schema {quoted(site.schema)} from {role_list(present - guests)}")


def _tierflow_roles(roles: Collection[str]) -> set[str]:
    prefix = role_prefix()
    return {role for role in roles if role.startswith(prefix)}
