"""Which rows the row locks close, and telling PostgreSQL. The triggers of closed_rows.sql do the checking."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from itertools import product
from typing import NamedTuple

import psycopg

from workspaces.errors import Refusal
from workspaces.models import RowLock, Workspace
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, literal, quoted
from workspaces.warehouse.sites import at_site
from workspaces.warehouse.views import views_among

SQLSTATE = "TF003"
NUMBER = re.compile(r"[-+]?([0-9]{1,200}(\.[0-9]{1,100})?|\.[0-9]{1,100})")
PERIOD = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")


class ClosedRows(Refusal):
    """A change that would add, alter or remove closed rows."""


class Match(NamedTuple):
    """Two SQL expressions that are equal for a closed row. The first reads a column of the row `r`."""

    cell: str
    value: str


def match(column: str, column_type: str, value: str, timezone: str) -> Match | None:
    """Return how to find the value in the column, or None if the column's type has no such value."""
    cell, kind = f"r.{quoted(column)}", column_type.partition("(")[0]
    if kind == "text":
        return Match(cell, f"{literal(value)}::text")
    if kind in ("integer", "bigint") and re.fullmatch("[-+]?[0-9]{1,18}", value):
        return Match(cell, f"{literal(value)}::bigint")
    if kind in ("integer", "bigint", "numeric", "double precision") and NUMBER.fullmatch(value):
        return Match(cell, f"{literal(value)}::numeric")
    if kind == "boolean" and value.lower() in ("true", "false"):
        return Match(cell, value.lower())
    if kind in ("date", "timestamp", "timestamptz") and (period := PERIOD.fullmatch(value)):
        try:
            start = date(*(int(number or 1) for number in period.groups()))
        except ValueError:
            return None
        unit = "day" if period[3] else "month" if period[2] else "year"
        local = f"{cell} at time zone {literal(timezone)}" if kind == "timestamptz" else f"{cell}::timestamp"
        return Match(f"date_trunc('{unit}', {local})", f"'{start}'::timestamp")
    return None


def columns_for(lock: RowLock, table: Table) -> dict[str, tuple[str, str]]:
    """Return the name and type of each column, by the name in lower case under which the lock knows it."""
    columns = {name.casefold(): (name, kind) for name, kind in table.columns}
    renamed = lock.renamed_columns.get(table.name, {})
    return columns | {name: columns[now.casefold()] for name, now in renamed.items() if now.casefold() in columns}


def matches(lock: RowLock, table: Table) -> list[tuple[Match, ...]]:
    """Return each combination of values that the lock closes in the table. There are none if it does not apply."""
    columns = columns_for(lock, table)
    if (lock.datasets and table.name not in lock.datasets) or any(
        name.casefold() not in columns for name in lock.where
    ):
        return []
    choices = (
        [found for value in values if (found := match(*columns[name.casefold()], value, lock.timezone))]
        for name, values in lock.where.items()
    )
    return list(product(*choices))


def row_text(table: Table) -> str:
    """Return SQL that spells the row `r` by name and without its NULLs, so that it outlasts a change of columns."""
    cells = (f"{literal(f'{name} = ')} || quote_literal(r.{quoted(name)}::text)" for name in sorted(table.names))
    return f"array_to_string(array[{', '.join(cells)}], ', ')"


def closing_query(locks: Iterable[RowLock], table: Table, content: str) -> str:
    """Return a query for the lock's name and `content` of each closed row in `tierflow_rows`, or an empty string.

    Locks on the same columns share one join, so the cost of a row does not grow with the number of closed periods.
    """
    rows_by_cells = defaultdict(list)
    for lock in locks:
        for combination in matches(lock, table):
            cells, values = zip(*sorted(combination), strict=True)
            rows_by_cells[cells].append(f"({literal(lock.name)}, {', '.join(values)})")
    return " union all ".join(
        f"select locks.column1, {content} from tierflow_rows as r join (values {', '.join(rows)}) as locks on "
        + " and ".join(f"{cell} = locks.column{number}" for number, cell in enumerate(cells, 2))
        for cells, rows in rows_by_cells.items()
    )


def locks_of(site: Site) -> list[RowLock]:
    """Return the locks in force."""
    return at_site(RowLock.objects.filter(reopened_at=None), site)


def enforce(owner: Connection, site: Site, codes: Collection[str]) -> None:
    """Make PostgreSQL guard exactly the closed rows of these datasets, in both layers, as their tables are now."""
    locks, schemas = locks_of(site), [site.schema, site.reporting_schema]
    stored = "select schema, dataset, query from tierflow.closing_queries where schema = any(%s) and dataset = any(%s)"
    present = set(owner.execute(stored, [schemas, list(codes)]))
    codes = set(codes) - views_among(owner, site, codes if locks else ())
    tables = [table for schema in schemas for table in read_tables(owner, schema, codes).values()] if locks else []
    guarded = {table: query for table in tables if (query := closing_query(locks, table, row_text(table)))}
    wanted = {(table.schema, table.name, query) for table, query in guarded.items()}
    # Only what differs is written, so that changes of different datasets do not wait for each other.
    with owner.cursor() as cursor:
        outdated = [(schema, dataset) for schema, dataset, _ in present - wanted]
        cursor.executemany("delete from tierflow.closing_queries where schema = %s and dataset = %s", outdated)
        cursor.executemany("insert into tierflow.closing_queries values (%s, %s, %s)", wanted - present)
    # The triggers stay after a lock is reopened, because dropping them would block readers.
    if guarded:
        owner.execute(
            "select tierflow.add_write_triggers(target, 'closed', 'tierflow.note_closed_rows()') "
            "from unnest(%s::regclass[]) as target",
            [[name for table in guarded for name in table.family]],
        )


def enforce_in_workspace(owner: Connection, workspace: Workspace, codes: Collection[str] | None = None) -> None:
    """Enforce the locks of every environment on these datasets (by default all). Hold the workspace's row meanwhile."""
    codes = set(workspace.datasets.values_list("code", flat=True)) if codes is None else codes
    for environment in workspace.environments:
        enforce(owner, Site.of(workspace, environment), codes)


def repair_locks(owner: Connection, workspace: Workspace) -> None:
    """Enforce the locks after a restore or a crash.

    A crash may have left a table with column names that its locks do not know yet. Such a table keeps its guard.
    """
    for environment in workspace.environments:
        site = Site.of(workspace, environment)
        columns = dict(workspace.datasets.filter(environment=environment).values_list("code", "columns"))
        stored = owner.execute("select dataset from tierflow.closing_queries where schema = %s", [site.schema])
        guarded = read_tables(owner, site.schema, [code for (code,) in stored if code in columns])
        ahead = {code for code, table in guarded.items() if columns[code].keys() - table.names}
        enforce(owner, site, columns.keys() - ahead)


@contextmanager
def explaining_closed_rows() -> Iterator[None]:
    """Turn the triggers' error into a Refusal. It comes at the commit, so the block must contain the transaction."""
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate != SQLSTATE:
            raise
        raise ClosedRows(
            f"{error.diag.message_primary} {error.diag.message_detail} {error.diag.message_hint}"
        ) from None
