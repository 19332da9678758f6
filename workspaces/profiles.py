"""A summary of each column's values. It reads a bounded number of rows, so its time does not grow with the dataset."""

import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

from workspaces.datasets.browsing import NUMBER_TYPES, TIME_TYPES, estimate_rows
from workspaces.models import Dataset
from workspaces.sources.file_datasets import first_rows, present_files
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Site, literal, quoted
from workspaces.warehouse.queries import reading

MAX_ROWS = 100_000
MAX_VALUES = 500_000
MAX_FILE_VALUES = 50_000
MAX_SECONDS = 10
MAX_TEXT_LENGTH = 100
BARS = 16

Basis = Literal["all", "sample", "first"]

COLUMN = """
    with counted as materialized (select {value} as v, count(*) as n from examined where {value} is not null group by 1)
    select {place}, coalesce(sum(n), 0)::bigint, count(*), min(v)::text, max(v)::text,
        case when count(*) > {bars} then ({ranges}) end,
        (
            select jsonb_agg(jsonb_build_array(v::text, n) order by {order})
            from (select * from counted order by n desc, v limit {bars}) frequent
        )
    from counted
"""
RANGES = """
    select jsonb_object_agg(bar, jsonb_build_array(low, high, n)) from (
        select least(floor((p - first) * {bars} / nullif(last - first, 0)), {bars} - 1)::integer as bar,
            min(v)::text as low, max(v)::text as high, sum(n) as n
        from (
            select v, n, p, min(p) over () as first, max(p) over () as last
            from counted, lateral (select {position} as p) placed where abs(p) < 'infinity'
        ) finite
        group by 1
    ) bars
"""


class Bar(NamedTuple):
    low: str | None
    high: str | None
    rows: int


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    name: str
    empty: int
    distinct: int
    minimum: str | None
    maximum: str | None
    histogram_of: Literal["ranges", "values"]
    histogram: list[Bar]


@dataclass(frozen=True, slots=True)
class Profile:
    basis: Basis
    rows: int
    estimated_rows: int | None
    columns: list[ColumnProfile]


def profile_of(dataset: Dataset) -> Profile:
    site = Site.of(dataset.workspace, dataset.environment)
    table = Table.declared(site.schema, dataset)
    if not table.columns:
        return Profile("all", 0, None, [])
    with connect_as_owner() as owner:
        [estimate] = estimate_rows(owner, [table])
    from_files = _rows_in_files(dataset, table) if dataset.files else None
    with reading(site, seconds=MAX_SECONDS) as connection:
        connection.execute("set local jit = off")
        basis, rows = from_files or _rows_in_table(connection, table, estimate)
        [(_, count, *_), *found] = sorted(connection.execute(_query(table, rows)), key=lambda row: row[0])
    columns = []
    for (name, kind), (_, filled, distinct, low, high, ranges, values) in zip(table.columns, found, strict=True):
        if ranges:
            bars = [Bar(*ranges.get(str(number), (None, None, 0))) for number in range(BARS)]
        else:
            bars = [Bar(_shown(value), _shown(value), rows) for value, rows in values or ()]
        low, high = (None, None) if kind == "jsonb" else (_shown(low), _shown(high))
        columns.append(ColumnProfile(name, count - filled, distinct, low, high, "ranges" if ranges else "values", bars))
    return Profile(basis, count, estimate if basis == "sample" else None, columns)


def _rows_in_table(connection: Connection, table: Table, estimate: int) -> tuple[Basis, str]:
    limit = min(MAX_ROWS, MAX_VALUES // len(table.columns))

    def has_more_than(count: int, source: str) -> bool:
        return bool(connection.execute(f"select from {source} offset {count} limit 1").rowcount)

    if not has_more_than(limit, table.sql):
        return "all", table.sql
    if estimate > limit and not table.is_view:
        sampled = f"{table.sql} tablesample system ({100 * limit / estimate:.12f}) repeatable (0)"
        # The estimate can be far off, after a crash or a large change.
        if has_more_than(limit // 10, sampled) and not has_more_than(2 * limit, sampled):
            return "sample", sampled
    return "first", f"{table.sql} limit {limit}"


def _rows_in_files(dataset: Dataset, table: Table) -> tuple[Basis, str]:
    limit = MAX_FILE_VALUES // len(table.columns)
    found = first_rows(present_files(dataset), limit + 1, "", 0)
    values = ", ".join(f"(r ->> {place})::{kind} as {quoted(name)}" for place, (name, kind) in enumerate(table.columns))
    rows = f"(select {values} from jsonb_array_elements({literal(json.dumps(found[:limit]))}) r) files"
    return "first" if len(found) > limit else "all", rows


def _query(table: Table, rows: str) -> str:
    """One statement, so that all columns describe the same rows."""
    kept, parts = [], ["select -1, count(*), 0::bigint, null::text, null::text, null::jsonb, null::jsonb from examined"]
    for place, (name, kind) in enumerate(table.columns):
        value, ranges, order = quoted(name), "null::jsonb", "n desc, v"
        if kind.startswith(NUMBER_TYPES + TIME_TYPES):
            position = "extract(epoch from v)" if kind.startswith(TIME_TYPES) else "v::numeric"
            ranges, order = RANGES.format(bars=BARS, position=position), "v"
        else:
            # With its digest, the start of a long text is as distinct as the whole.
            text = f"{value}::text"
            long = f"left({text}, {MAX_TEXT_LENGTH}) || md5({text})"
            value = f"case when length({text}) > {MAX_TEXT_LENGTH} then {long} else nullif({text}, '') end"
        kept.append(f"{value} as c{place}")
        parts.append(f"({COLUMN.format(value=f'c{place}', place=place, bars=BARS, ranges=ranges, order=order)})")
    return f"with examined as materialized (select {', '.join(kept)} from {rows}) {' union all '.join(parts)}"


def _shown(value: str | None) -> str | None:
    return value[:MAX_TEXT_LENGTH] + "…" if value and len(value) > MAX_TEXT_LENGTH else value
