"""Switching on the triggers of history.sql, and giving a first version to tables that have none."""

from collections.abc import Collection

from django.db import connection
from psycopg.types.json import Jsonb

from workspaces.models import Dataset
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, literal
from workspaces.warehouse.versions import Kind

# Before there were versions, this table had each part's latest change and publication. It gets no new rows.
EARLIER_CHANGES = """
    delete from workspaces_part
    returning dataset_id, typology, changed_at, changed_by_run, published_at, published_by_run
"""
SETTINGS_IN_USE = """
    select dataset, days from tierflow.kept_datasets setting where schema = %s and dataset = any(%s) and exists (
        select from tierflow.versions where (schema, dataset) = (setting.schema, setting.dataset) and kept is not null
    )
"""
ADD_FIRST_VERSIONS = """
    insert into tierflow.versions (id, schema, dataset, typology, at, kind, run)
    select nextval('tierflow.version_ids'), schema, dataset, typology, coalesce(at, now()), kind, run
    from jsonb_to_recordset(%s) as part(schema text, dataset text, typology text, at timestamptz, kind text, run bigint)
    where not tierflow.current_versions(schema, dataset) ? typology order by part.at
"""


def history_triggers(tables: Collection[str]) -> str:
    """Return a statement that puts the triggers on those of the tables that lack them."""
    names = f"unnest(array[{', '.join(map(literal, tables))}]::regclass[])"
    return f"select tierflow.add_write_triggers(name, 'history', 'tierflow.keep_rows()') from {names} as name"


def inherited_settings(owner: Connection, schema: str, codes: Collection[str]) -> dict[str, int | str]:
    """Return the `history` of those datasets that have kept rows. It outlives a dataset, and so do the rows."""
    return {code: days or "forever" for code, days in owner.execute(SETTINGS_IN_USE, [schema, list(codes)])}


def set_history(owner: Connection, table: Table, history: int | str, postponed: list[str] | None = None) -> None:
    """Make the table keep what activities change, for a number of days or forever. With 0, it does not.

    `postponed` are the statements that will give the table its shape, if it does not have that yet.
    """
    name = [table.schema, table.name]
    was_on = owner.execute("delete from tierflow.kept_datasets where schema = %s and dataset = %s", name).rowcount
    if history:
        if not was_on:
            # An activity that is writing now would keep only some of its rows.
            owner.execute(f"lock table {table.sql} in share mode")
        days = None if history == "forever" else history
        owner.execute("insert into tierflow.kept_datasets values (%s, %s, %s)", [*name, days])
        if postponed:
            postponed.append(history_triggers(table.family))
        else:
            owner.execute(history_triggers(table.family))


def repair_history(owner: Connection) -> None:
    """Add the versions and triggers that data lacks after an upgrade or a restore."""
    with connection.cursor() as cursor:
        cursor.execute(EARLIER_CHANGES)
        earlier = {(dataset, typology): rest for dataset, typology, *rest in cursor.fetchall()}
    first = []
    for dataset in Dataset.objects.filter(view="").select_related("workspace"):
        site = Site.of(dataset.workspace, dataset.environment)
        for typology in dataset.typologies or [""]:
            known = earlier.get((dataset.pk, typology), [None] * 4)
            for schema, (at, run) in ((site.schema, known[:2]), (site.reporting_schema, known[2:])):
                kind = Kind.ACTIVITY if run else Kind.EARLIER if at else Kind.FIRST
                part = {"schema": schema, "dataset": dataset.code, "typology": typology}
                first.append(part | {"at": at and at.isoformat(), "kind": kind, "run": run})
        for schema in (site.schema, site.reporting_schema) if dataset.history else ():
            # After a crash between a change's two commits, the table may differ from its definition.
            for table in read_tables(owner, schema, [dataset.code]).values():
                set_history(owner, table, dataset.history)
    owner.execute(ADD_FIRST_VERSIONS, [Jsonb(first)])
