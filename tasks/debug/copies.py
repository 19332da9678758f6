"""Making, deleting and expiring a debug run's copies."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from django.utils.crypto import salted_hmac
from psycopg.errors import LockNotAvailable

from tasks.debug.logins import create_logins, drop_logins, grant_copies
from tasks.debug.overlays import Overlay, limited_columns
from tasks.models import DebugPartition, Run
from workspaces import audit
from workspaces.datasets.views import views_of, views_over
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User
from workspaces.permissions import Action, may, require
from workspaces.warehouse import ddl
from workspaces.warehouse.automatic_indexes import is_large
from workspaces.warehouse.catalog import read_tables
from workspaces.warehouse.column_rules import copy_rules
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Site, overlay_names, quoted
from workspaces.warehouse.views import copy_view


def make_copies(run: Run, datasets: Collection[str], slices: Mapping[str, str] | None = None) -> None:
    """Copy the datasets for a debug run, while holding a turn to read them. After a success, a repeat does nothing.

    A large dataset that is in `slices` gets an overlay, and each activity copies its own slice later.
    """
    with connect_as_owner() as owner:
        lock_copies(owner, run.pk)
        # The row comes first, so a schema without one is always a leftover.
        partition, is_new = DebugPartition.objects.get_or_create(run=run, defaults={"datasets": sorted(datasets)})
        site = partition.site
        if not is_new and run.pk in runs_with_schema(owner):
            return
        drop_copies(owner, run.pk)
        tables = read_tables(owner, site.schema, datasets)
        if missing := set(datasets) - tables.keys():
            raise Refusal(f"The dataset {min(missing)} no longer exists. Create it again, or choose another target.")
        create_logins(owner, run.workspace, site, datasets)
        with owner.transaction():
            owner.execute(f"create schema {quoted(site.debug_schema)}")
            copies = {}
            for real in tables.values():
                if (columns := limited_columns(real, (slices or {}).get(real.name, ""))) and is_large(owner, real.sql):
                    Overlay.create(owner, site, real, columns)
                    copies[real.name] = replace(real, schema=site.debug_schema, name=overlay_names(real.name)[0])
                    continue
                copies[real.name] = copy = replace(real, schema=site.debug_schema, partition_by="")
                fill = f"insert into {copy.sql} table {real.sql}"
                owner.execute(
                    ";".join([*ddl.create(copy), fill, *ddl.add_key_and_indexes(copy), f"analyze {copy.sql}"])
                )
            for code in views_over(views_of(run.workspace_id, run.environment), datasets):
                copy_view(owner, site, code)
            copy_rules(owner, site, copies)
            grant_copies(owner, site)


def lock_copies(owner: Connection, run_id: int) -> None:
    """A frozen worker process loses this lock with its connection, so it cannot drop its successor's copies."""
    # Any login can take an advisory lock, so the key is a secret of this run.
    key = int.from_bytes(salted_hmac("debug copies", str(run_id)).digest()[:4], signed=True)
    owner.execute("select pg_advisory_lock(2, %s::integer)", [key])


def require_owner(actor: User, partition: DebugPartition) -> None:
    """Raise unless the actor started the debug run or is an admin of the workspace."""
    require(actor, Action.EDIT, partition)
    if partition.run.started_by_id != actor.pk and not may(actor, Action.ADMINISTER, partition.run.workspace):
        raise Forbidden(
            f"{actor} lacks permission to open the debug partition {partition}. "
            f"It is for {partition.run.started_by} and the workspace's admins."
        )


def partition_of(actor: User, run: Run) -> DebugPartition:
    if not run.is_debug:
        raise Refusal(f"Run {run} is not a debug run, so it has no copies. Start a debug run, and use its id.")
    if not (partition := DebugPartition.objects.filter(run=run).first()):
        raise Refusal(f"The copies of run {run} are not made yet, have been deleted or have expired.")
    require_owner(actor, partition)
    return partition


def sizes_of(partitions: list[DebugPartition]) -> list[int]:
    """Return each partition's size in bytes. The size of a locked table is taken from its latest statistics."""
    query = """
        select relnamespace::regnamespace::text, sum(
            case when oid in (select relation from pg_locks where mode = 'AccessExclusiveLock')
            then relpages::bigint * current_setting('block_size')::bigint else pg_total_relation_size(oid) end
        )::bigint
        from pg_class where relkind = 'r' and relnamespace in (select to_regnamespace(unnest(%s::text[]))) group by 1
    """
    schemas = [quoted(partition.site.debug_schema) for partition in partitions]
    with connect_as_owner() as owner:
        sizes: dict[str, int] = dict(owner.execute(query, [schemas]).fetchall())
    return [sizes.get(schema) or 0 for schema in schemas]


def delete_copies(actor: User, partition: DebugPartition) -> None:
    require_owner(actor, partition)
    if partition.run.is_active:
        raise Refusal(f"Run {partition.run} is still working on these copies. Cancel it, or wait until it has ended.")
    try:
        with connect_as_owner() as owner:
            drop_copies(owner, partition.pk)
    except LockNotAvailable:
        raise Refusal("Someone is reading these copies. Try again in a moment.") from None
    audit.record(actor, "debug_partition.delete", f"run {partition.pk}", partition.run.workspace)
    partition.delete()


def expire_copies(now: datetime) -> None:
    """Remove expired copies and those of deleted runs. Copies that are in use stay until the next call."""
    old = DebugPartition.objects.filter(created_at__lte=now - DebugPartition.LIFETIME)
    expired = set(old.exclude(run__state__in=Run.ACTIVE).values_list("pk", flat=True))
    DebugPartition.objects.filter(pk__in=expired).delete()
    with connect_as_owner() as owner:
        present = runs_with_schema(owner)
        tests = Run.objects.filter(test__isnull=False).values_list("pk", flat=True)
        for run_id in expired | present - {*DebugPartition.objects.values_list("pk", flat=True), *tests}:
            with suppress(LockNotAvailable):
                drop_copies(owner, run_id)


def runs_with_schema(owner: Connection) -> set[int]:
    found = owner.execute(r"select substr(nspname, 7)::bigint from pg_namespace where nspname ~ '^debug\$\d+$'")
    return {run_id for (run_id,) in found}


def drop_copies(owner: Connection, run_id: int) -> None:
    site = Site("", "UTC", run_id)
    with owner.transaction():
        owner.execute("set local lock_timeout = '5s'")
        drop_logins(owner, site)
        owner.execute("delete from tierflow.column_rules where schema = %s", [site.debug_schema])
        further = "select nspname from pg_namespace where starts_with(nspname, %s)"
        schemas = [site.debug_schema, *(name for (name,) in owner.execute(further, [f"{site.debug_schema}$"]))]
        owner.execute(f"drop schema if exists {', '.join(map(quoted, schemas))} cascade")
