"""Asking PostgreSQL for a query's columns. It parses the query as the workspace's reader, and never runs it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psycopg

from workspaces.column_types import MAX_COLUMNS, SYSTEM_COLUMNS, column_type_of
from workspaces.warehouse import queries
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Login, Site, quoted
from workspaces.warehouse.stand_ins import without_own_schema
from workspaces.warehouse.wrapping import QueryDescription, description_of

SETTINGS = """
    select set_config('search_path', %s, true), set_config('lock_timeout', %s, true),
        set_config('statement_timeout', %s, true), set_config('role', %s, true)
"""


def describe_query(
    owner: Connection, site: Site, sql: str, lock_seconds: float = queries.PAGE_LOCK_SECONDS
) -> QueryDescription:
    """Return the query's columns, or raise a QueryError that points into `sql`.

    On the connection of a change, the query sees the tables that the change has not committed yet.
    """
    if len(sql) > queries.MAX_SQL_LENGTH or "\0" in sql:
        raise queries.QueryError(f"A query may have up to {queries.MAX_SQL_LENGTH:,} characters, none of them NUL.")
    try:
        with _as_reader(owner, site, lock_seconds):
            return description_of(sql, queries.describe(owner, without_own_schema(site, sql) if site.is_dry else sql))
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.NotSupportedError, psycopg.OperationalError) as error:
        if owner.broken:
            raise
        raise queries.as_query_error(error, sql) from error


def has_valid_syntax(sql: str) -> bool:
    """Return whether PostgreSQL's grammar accepts the statements. It is False if the server cannot be asked."""
    try:
        with connect_as_owner() as owner:
            # PostgreSQL refuses to prepare several statements after it has parsed them, and before it looks a name up.
            result = owner.pgconn.prepare(b"", f"select;select;{sql}".encode(errors="replace"))
    except psycopg.OperationalError:
        return False
    return result.error_field(psycopg.pq.DiagnosticField.SOURCE_FUNCTION) == b"exec_parse_message"


def columns_for_dataset(names: Sequence[str], types: Sequence[str]) -> dict[str, str]:
    """Return a query's columns as those of a dataset. A type that no dataset has becomes text."""
    if len(names) > MAX_COLUMNS:
        raise queries.QueryError(f"It has {len(names):,} columns, and a dataset has at most {MAX_COLUMNS:,}.")
    seen = set()
    for number, name in enumerate(names, 1):
        if name in ("?column?", *SYSTEM_COLUMNS) or not name.isprintable() or name != name.strip():
            raise queries.QueryError(f"Its column {number} needs a name of its own. Give it one with AS.")
        if name.casefold() in seen:
            raise queries.QueryError(f"It has two columns {name}. Give one another name with AS.")
        seen.add(name.casefold())
    return {name: column_type_of(kind) or "text" for name, kind in zip(names, types, strict=True)}


@contextmanager
def _as_reader(owner: Connection, site: Site, lock_seconds: float = queries.PAGE_LOCK_SECONDS) -> Iterator[None]:
    """The rollback restores the settings and releases the parser's locks. Nothing may be executed in this block."""
    with owner.transaction(force_rollback=True):
        path = ",".join(map(quoted, site.search_path))
        owner.execute(SETTINGS, [path, f"{lock_seconds}s", f"{queries.PAGE_SECONDS}s", site.login(Login.READER)])
        yield
