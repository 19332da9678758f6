"""Renaming a dataset's tables with their history, and taking that back if its definition did not follow."""

from workspaces.errors import Refusal
from workspaces.utilities.prepared import fetch
from workspaces.warehouse import ddl
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.locks import OnWait, lock_against_readers
from workspaces.warehouse.names import Site, partition_name, quoted

OF_DATASET = "schema = any(%(schemas)s) and dataset = %(code)s"
ENDED = """
    with ended as (
        delete from tierflow.table_renames
        where schema = %s and pg_xact_status(application) is distinct from 'in progress' returning *
    )
    select former, code from ended where pg_xact_status(application) = 'aborted' order by id desc
"""


def rename_tables(owner: Connection, site: Site, old: str, new: str, on_wait: OnWait) -> None:
    """Call this inside the application's transaction that renames the definition."""
    if _rename(owner, site, old, new, on_wait):
        [(application,)] = fetch("select pg_current_xact_id()::text")
        owner.execute(
            "insert into tierflow.table_renames (schema, former, code, application) values (%s, %s, %s, %s::xid8)",
            [site.schema, old, new, application],
        )


def take_back_unfinished(owner: Connection, site: Site) -> bool:
    """Undo the renames that a crash between a change's two commits has left, and forget the others.

    Return whether there were any to undo.
    """
    unfinished = owner.execute(ENDED, [site.schema]).fetchall()
    for former, code in unfinished:
        _rename(owner, site, code, former, None)
    return bool(unfinished)


def _rename(owner: Connection, site: Site, old: str, new: str, on_wait: OnWait) -> bool:
    schemas = [site.schema, site.reporting_schema]
    if not (tables := [table for schema in schemas for table in read_tables(owner, schema, [old]).values()]):
        return False
    if any(read_tables(owner, schema, [new]) for schema in schemas):
        raise Refusal(f"The database has a table {new} already, so nothing was changed. Choose another code.")
    deleted = {"schemas": schemas, "code": new}
    if owner.execute(f"select from tierflow.versions where {OF_DATASET} and kept_rows > 0 limit 1", deleted).rowcount:
        raise Refusal(
            f"The history of a deleted dataset {new} still keeps rows, and the two histories must not mix. "
            "Choose another code, or ask an admin to purge that history."
        )
    lock_against_readers(owner, [table.sql for table in tables], on_wait)
    owner.execute(";".join(statement for table in tables for statement in _renaming(table, new)))
    moving = "update tierflow.{} set dataset = %(to)s where " + OF_DATASET
    owner.execute(moving.format("versions"), deleted | {"to": f"{new}$deleted"})
    for records in ("kept_datasets", "closing_queries"):
        owner.execute(f"delete from tierflow.{records} where {OF_DATASET}", deleted)
    for records in ("versions", "kept_datasets", "closing_queries"):
        owner.execute(moving.format(records), {"schemas": schemas, "code": old, "to": new})
    return True


def _renaming(table: Table, code: str) -> list[str]:
    key = f"alter table {table.sql} rename constraint {ddl.key_name(table)} to {quoted(partition_name(code, ' key'))}"
    parts = (
        f"alter table {table.partition(typology)} rename to {quoted(partition_name(code, typology))}"
        for typology in (*table.typologies, None)
    )
    return [ddl.drop_debug_views(table), *([key] if table.key else []), *parts]
