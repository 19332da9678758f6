"""Comparing a table with the rows that a test expects: by value, in any order, and counting duplicates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tasks.schema.dtp_tests import MAX_CHARACTERS, MAX_ROWS, Row
from tasks.testing.findings import Cells, Difference, Pair
from tasks.testing.rows import select_rows
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.names import quoted

SHOWN_ROWS = 50
SHOWN_CHARACTERS = 500
# Each distinct row once, with how many more of it are expected than there are.
DIFFERENCES = """
    with counted as (
        select {names} sum(expected)::bigint as expected, count(*) - sum(expected)::bigint as actual
        from (
            select {values} 1 from ({expected}) as rows union all select {values} 0 from {table} as rows
        ) as both_sides ({names} expected)
        group by ({grouped})
    )
    (
        select sum(least(expected, actual))::bigint, sum(greatest(expected - actual, 0))::bigint,
            sum(greatest(actual - expected, 0))::bigint, null::text[], null::text[]
        from counted
    ) union all (
        select 0, greatest(expected - actual, 0), greatest(actual - expected, 0),
            array[{shown}]::text[], array[{digests}]::text[]
        from counted where expected <> actual order by {names} actual > expected limit {limit}
    )
"""


class Odd(NamedTuple):
    """A row that only one side has."""

    cells: Cells
    digests: Cells
    """Equal for equal values, however they are written."""


def difference_of(reader: Connection, table: str, rows: Sequence[Row], types: Mapping[str, str]) -> Difference | None:
    # 7.004 must not be rounded to the 7.00 of the table.
    exact = {name: "numeric" if kind.startswith("numeric") else kind for name, kind in types.items()}
    names = [f"c{index}" for index in range(len(types))]
    # A double keeps 15 digits in this way, so 0.1 + 0.2 equals 0.3.
    values = [quoted(name) + ("::numeric" if kind.startswith("double") else "") for name, kind in types.items()]
    is_number = [kind.startswith(("numeric", "double")) for kind in types.values()]
    query = DIFFERENCES.format(
        names="".join(f"{name}, " for name in names),
        values="".join(f"{value}, " for value in values),
        grouped=", ".join(names),
        expected=select_rows(rows, exact),
        table=table,
        shown=", ".join(f"left({name}::text, {SHOWN_CHARACTERS})" for name in names),
        digests=", ".join(
            f"md5({'trim_scale' * number}({name})::text)" for name, number in zip(names, is_number, strict=True)
        ),
        limit=2 * MAX_ROWS,
    )
    found = reader.execute(query.encode()).fetchall()
    equal, missing, unexpected = next((count or 0 for count in row[:3]) for row in found if row[3] is None)
    if not (missing or unexpected):
        return None
    sides = (
        [Odd(*row[3:]) for row in found if row[3] is not None for _ in range(min(row[side], SHOWN_ROWS))]
        for side in (1, 2)
    )
    pairs = list(paired(*sides))[:SHOWN_ROWS]
    return Difference(columns=list(types), pairs=pairs, equal=equal, missing=missing, unexpected=unexpected)


def paired(missing: list[Odd], unexpected: list[Odd]) -> Iterator[Pair]:
    """Put each missing row beside the unexpected one that is most like it."""

    def different(one: Odd, other: Odd) -> list[int]:
        return [index for index, digest in enumerate(one.digests) if digest != other.digests[index]]

    missing, unexpected = missing[:SHOWN_ROWS], unexpected[: 4 * SHOWN_ROWS]
    distances = (
        (len(different(one, other)), m, u) for m, one in enumerate(missing) for u, other in enumerate(unexpected)
    )
    partners: dict[int, int] = {}
    for _, m, u in sorted(distances):
        if m not in partners and u not in partners.values():
            partners[m] = u
    for m, row in enumerate(missing):
        other = unexpected[partners[m]] if m in partners else None
        yield Pair(expected=row.cells, actual=other and other.cells, different=different(row, other) if other else [])
    for u, row in enumerate(unexpected):
        if u not in partners.values():
            yield Pair(expected=None, actual=row.cells, different=[])


def rows_of(reader: Connection, table: str, columns: Sequence[str], most: int = MAX_ROWS) -> tuple[list[Row], bool]:
    """Return as many of a table's rows as a test can take, and whether these are all."""
    first = f"select {column_list(columns)} from {table} as rows limit {most + 1}"
    texts = f"array[{', '.join(f'{quoted(name)}::text' for name in columns)}]::text[]"
    order = f"order by {column_list(columns)}" if columns else ""
    sized = f"select {texts} as cells, sum(length({texts}::text)) over ({order} rows unbounded preceding) as size"
    room = MAX_CHARACTERS // 4
    query = (
        f"select case when size <= {room} then cells end from ({sized} from ({first}) as first) as sized order by size"
    )
    found = [cells for (cells,) in reader.execute(query.encode())]
    rows = [dict(zip(columns, cells, strict=True)) for cells in found[:most] if cells is not None]
    return rows, len(rows) == len(found)
