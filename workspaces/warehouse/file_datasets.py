"""Keeping SQL from reading or writing the empty table that stands for a file dataset."""

from collections.abc import Mapping

from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import literal

IS_CLOSED = """
    select name, exists (select from pg_policy where polrelid = to_regclass(name) and polname = 'files')
    from unnest(%s::text[]) wanted(name) where to_regclass(name) is not null
"""


def has_files(owner: Connection, table: str) -> bool:
    return any(is_closed for _, is_closed in owner.execute(IS_CLOSED, [[table]]))


def close_tables(owner: Connection, of_files: Mapping[str, bool]) -> None:
    """Close the tables of file datasets to all logins, and open any other that a crash has left closed."""
    for table, is_closed in owner.execute(IS_CLOSED, [list(of_files)]).fetchall():
        if of_files[table] and not is_closed:
            owner.execute(f"create policy files on {table} using (tierflow.refuse_file_dataset({literal(table)}))")
            owner.execute(f"alter table {table} enable row level security")
        elif is_closed and not of_files[table]:
            owner.execute(f"drop policy files on {table}; alter table {table} disable row level security")
