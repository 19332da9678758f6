"""Reading a sorted and filtered page of a table. Rows are never counted, so a large table opens quickly."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from workspaces.datasets.history.as_of import table_as_of
from workspaces.errors import Refusal
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Site, literal, quoted
from workspaces.warehouse.queries import Sample, reading, sample
from workspaces.warehouse.versions import count_kept_rows

PAGE_ROWS = 50
MAX_PAGE = 2000
QUICK_ROWS = 25_000
FILTER_TESTS = {
    "contains": "strpos(lower({column}::text), lower({value})) > 0",
    "is": "{column} = {value}",
    "is not": "{column} is distinct from {value}",
    "at least": "{column} >= {value}",
    "at most": "{column} <= {value}",
    "is NULL": "{column} is null",
    "is not NULL": "{column} is not null",
}
NUMBER_TYPES = ("integer", "bigint", "numeric", "double")
TIME_TYPES = ("date", "timestamp")


@dataclass(frozen=True, slots=True)
class Selection:
    column: str = ""
    """The column to filter on. If it is empty, any column may match."""
    test: str = "contains"
    value: str = ""
    sort: str = ""
    descending: bool = False
    page: int = 1
    size: int = PAGE_ROWS
    as_of: datetime | None = None

    @property
    def is_filtered(self) -> bool:
        return bool(self.value) or "{value}" not in FILTER_TESTS[self.test]

    @property
    def may_read_all(self) -> bool:
        return bool(self.is_filtered or self.sort or self.as_of)

    @property
    def filter_in_words(self) -> str:
        test = f"is {self.test}" if self.test.startswith("at ") else self.test
        value = f" {self.value!r}" if "{value}" in FILTER_TESTS[self.test] else ""
        return f"{self.column or 'any column'} {test}{value}"

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.size

    @property
    def window(self) -> str:
        return f"offset {self.offset} limit {self.size + 1}"


def browse(site: Site, table: Table, selection: Selection, whole: bool = False) -> Sample:
    if not table.columns:
        return Sample([], [], False)
    sql = selected_query(site, table, selection, is_paged=True)
    with reading(site) as connection:
        if not (selection.as_of or _order(table, selection)):
            # Otherwise the order on disk would differ from one page to the next.
            connection.execute("set local synchronize_seqscans = off; set local max_parallel_workers_per_gather = 0")
        return sample(connection, sql, selection.size, whole)


def selected_query(
    site: Site,
    table: Table,
    selection: Selection,
    extra_condition: str = "true",
    is_ordered: bool = True,
    is_paged: bool = False,
) -> str:
    """Return the query for all rows that pass the filter and the condition `extra_condition`, in the chosen order."""

    def narrowing(past: Table) -> str:
        first = f"{_order(past, selection)} limit {selection.offset + selection.size + 1}" if is_paged else ""
        return f"where {condition_of(site, past, selection)} {first}"

    source = table.sql
    if selection.as_of:
        table, source = table_as_of(site, table, selection.as_of, narrowing)
    condition = condition_of(site, table, selection)
    order, window = _order(table, selection) if is_ordered else "", selection.window if is_paged else ""
    return f"select * from {source} where ({condition}) and {extra_condition} {order} {window}"


def editable_query(site: Site, table: Table, selection: Selection) -> str:
    """Return the selection as a person would write it in the console, which applies `as_of` itself."""
    lines = [f"select * from {'' if table.schema == site.schema else f'{table.schema}.'}{quoted(table.name)}"]
    if selection.is_filtered:
        lines.append(f"where {condition_of(site, table, selection)}")
    if selection.sort:
        lines.append(f"order by {_column(table, selection.sort)}{' desc nulls last' * selection.descending}")
    return "\n".join(lines)


def files_query(site: Site, table: Table, selection: Selection) -> str:
    """Return DuckDB's query for a page of a file dataset. Equal values keep their order from page to page."""
    if selection.as_of:
        raise Refusal(f"The rows of {table.name} are in files, so it has no earlier states. Leave out the time.")
    direction = "desc" if selection.descending else "asc"
    order = f"order by {_column(table, selection.sort)} {direction} nulls last, columns(*)" if selection.sort else ""
    condition = condition_of(site, table, selection, on_duckdb=True)
    return f"select * from {table.sql} where {condition} {order} {selection.window}"


def condition_of(site: Site, table: Table, selection: Selection, on_duckdb: bool = False) -> str:
    if not selection.is_filtered:
        return "true"
    test = FILTER_TESTS[selection.test]
    if not selection.column:
        return _in_any_column(site, table, selection, on_duckdb)
    column, value = _column(table, selection.column), literal(selection.value)
    column_type = dict(table.columns)[selection.column]
    if selection.test != "contains" and "{value}" in test and column_type not in ("text", "jsonb"):
        value = _typed_value(selection.value, column_type, site.timezone, on_duckdb)
    return test.format(column=column, value=value)


def _in_any_column(site: Site, table: Table, selection: Selection, on_duckdb: bool) -> str:
    """Compare a number with the number columns, and a date with the date columns, by value."""
    test, tests = FILTER_TESTS[selection.test], []
    is_bound = selection.test in ("at least", "at most")
    is_by_value = is_bound or selection.test in ("is", "is not")
    typed = _typed_values(table, selection.value, site.timezone, on_duckdb) if is_by_value else {}
    for name, column_type in table.columns:
        if column_type in typed:
            tests.append(test.format(column=quoted(name), value=typed[column_type]))
        # As text, 9 is more than 10.
        elif not is_bound:
            tests.append(test.format(column=f"{quoted(name)}::text", value=literal(selection.value)))
    if not tests:
        raise Refusal(
            f"Choose the column whose values are {selection.test} {selection.value}. "
            "Any column compares only numbers, such as 1500 or 1.5, and dates, such as 2026-03-31."
        )
    return " or ".join(tests)


def _typed_values(table: Table, text: str, timezone: str, on_duckdb: bool) -> dict[str, str]:
    """Return the text as SQL for each of the table's number types that reads it, or else for each such date type."""
    values: dict[str, str] = {}
    for family in (NUMBER_TYPES, TIME_TYPES):
        for column_type in {kind for _, kind in table.columns if kind.startswith(family)}:
            with suppress(Refusal):
                values[column_type] = _typed_value(text, column_type, timezone, on_duckdb)
        if values:
            break
    return values


def _typed_value(text: str, column_type: str, timezone: str, on_duckdb: bool) -> str:
    """Return the filter's value as SQL, parsed by the same rules as a cell in a file."""
    # The file readers take a tenth of a second to import, which most pages never need.
    from workspaces.files.text_values import read_values

    # A bound may lie between two values that the column can hold.
    wide_type = "numeric" if column_type.startswith(("integer", "bigint", "numeric")) else column_type
    try:
        (batch,) = read_values(lambda: [[text]], wide_type, timezone)
    except Refusal as refusal:
        raise Refusal(f"{refusal} Write a number like 1500 or 1.5, and a date like 2026-03-31.") from None
    value = batch.columns[1][0].as_py()
    if value is None:
        return "null"
    if on_duckdb and wide_type == "numeric":
        # Its plain numeric would round to three places.
        return f"({Decimal(value):f})" if Decimal(value).is_finite() else f"{literal(value)}::double"
    # Compared with a numeric, an integer column could not use its index.
    is_small_integer = wide_type == "numeric" and re.fullmatch(r"-?\d{1,18}", value)
    return f"{literal(value)}::{'bigint' if is_small_integer else wide_type}"


def _order(table: Table, selection: Selection) -> str:
    if selection.as_of and not table.key:
        # Earlier rows have no place on disk, so without a key their values give the order.
        table = replace(table, key=tuple(table.names))
    terms = list(map(quoted, table.key))
    if selection.sort:
        ties = list(map(quoted, table.names)) if table.is_view else ["tableoid", "ctid"]
        terms = [_column(table, selection.sort), *(terms or ties)]
    first_is_key = bool(table.key) and selection.sort in ("", table.key[0])
    # A key contains no NULL, and "nulls last" would prevent the use of its index.
    direction = (" desc" if first_is_key else " desc nulls last") if selection.descending else ""
    return f"order by {', '.join(term + direction for term in terms)}" if terms else ""


def _column(table: Table, name: str) -> str:
    if name not in table.names:
        raise Refusal(f"{table.name} has no column {name}. Choose another.")
    return quoted(name)


def is_large(table: Table, with_history: bool = False) -> bool:
    """Return whether reading all of the table's rows, and perhaps those that its history keeps, would delay a page."""
    with connect_as_owner() as owner:
        [rows] = estimate_rows(owner, [table])
        return rows + (count_kept_rows(owner, table.schema, table.name) if with_history else 0) > QUICK_ROWS


def estimate_rows(owner: Connection, tables: list[Table]) -> list[int]:
    """Estimate each table's row count from PostgreSQL's statistics.

    Counting would be slow, and would wait for a table that a run has locked.
    """
    query = """
        select name, sum(coalesce(nullif(pg_stat_get_live_tuples(oid), 0), greatest(reltuples, 0)::bigint))::bigint
        from unnest(%s::text[]) wanted(name), lateral (
            select * from pg_class where oid = any(
                to_regclass(name)::oid || array(select inhrelid from pg_inherits where inhparent = to_regclass(name))
            ) offset 0
        ) c
        where relkind = 'r' group by name
    """
    parts = [[table.partition(each) for each in table.typologies or [""]] for table in tables]
    found: dict[str, int] = dict(owner.execute(query, [[name for names in parts for name in names]]).fetchall())
    return [sum(found.get(name, 0) for name in names) for names in parts]
