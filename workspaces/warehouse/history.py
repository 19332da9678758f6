"""Switching on the triggers of history.sql, and giving a first version to tables that have none."""

from collections.abc import Collection

from django.db import connection
from psycopg.types.json import Jsonb

from workspaces.models import Dataset
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site
from workspaces.warehouse.versions import Kind

# Before there were versions, this table had each part's latest change and publication. It gets no new rows.
EARLIER_CHANGES = """
    delete from workspaces_part
    returning dataset_id, typology, changed_at, changed_by_run, published_at, published_by_run
"""
ADD_FIRST_VERSIONS = """
    insert into tierflow.versions (id, schema, dataset, typology, at, kind, run)
    select nextval('tierflow.version_ids'), schema, dataset, typology, coalesce(at, now()), kind, run
    from jsonb_to_recordset(%s) as part(schema text, dataset text, typology text, at timestamptz, kind text, run bigint)
    where not tierflow.current_versions(schema, dataset) ? typology order by part.at
"""


def add_history_triggers(owner: Connection, tables: Collection[str]) -> None:
    owner.execute(
        "select tierflow.add_write_triggers(name, 'history', 'tierflow.keep_rows()') from unnest(%s::regclass[]) name",
        [list(tables)],
    )


def set_history(owner: Connection, table: Table, history: int | str) -> None:
    """Make the table keep what activities change, for a number of days or forever. With 0, it does not."""
    name = [table.schema, table.name]
    was_on = owner.execute("delete from tierflow.kept_datasets where schema = %s and dataset = %s", name).rowcount
    if history:
        if not was_on:
            # An activity that is writing now would keep only some of its rows.
            owner.execute(f"lock table {table.sql} in share mode")
        days = None if history == "forever" else history
        owner.execute("insert into tierflow.kept_datasets values (%s, %s, %s)", [*name, days])
        add_history_triggers(owner, table.family)


def repair_history(owner: Connection) -> None:
    """Add the versions and triggers that data lacks after an upgrade or a restore."""
    with connection.cursor() as cursor:
        cursor.execute(EARLIER_CHANGES)
        earlier = {(dataset, typology): rest for dataset, typology, *rest in cursor.fetchall()}
    first = []
    for dataset in Dataset.objects.select_related("workspace"):
        site = Site.of(dataset.workspace, dataset.environment)
        for typology in dataset.typologies or [""]:
            known = earlier.get((dataset.pk, typology), [None] * 4)
            for schema, (at, run) in ((site.schema, known[:2]), (site.reporting_schema, known[2:])):
                kind = Kind.ACTIVITY if run else Kind.EARLIER if at else Kind.FIRST
                part = {"schema": schema, "dataset": dataset.code, "typology": typology}
                first.append(part | {"at": at and at.isoformat(), "kind": kind, "run": run})
        # After a crash between a change's two commits, the table may differ from its definition.
        if dataset.history and (table := read_tables(owner, site.schema, [dataset.code]).get(dataset.code)):
            set_history(owner, table, dataset.history)
    owner.execute(ADD_FIRST_VERSIONS, [Jsonb(first)])
