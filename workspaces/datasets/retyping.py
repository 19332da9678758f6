"""Converting a column's values to another type."""

from collections.abc import Iterator, Mapping, Sequence
from uuid import uuid4

from workspaces.errors import Refusal
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.conversions import converting
from workspaces.warehouse.ddl import Sources
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, quoted

NUMBERS = ("integer", "bigint", "numeric", "double precision")
TIMES = ("date", "timestamp")
BATCH_ROWS = 50_000

Retyped = Mapping[str, str]
"""The SQL expression that converts each text column to its new type, by the column's old name."""


def cast(value: str, old: str, new: str) -> str:
    if old == new:
        return value
    if old.startswith(NUMBERS) and new.startswith(NUMBERS):
        # A direct cast would cut a double to 15 digits.
        return f"{value}::text::numeric::{new}"
    if old.startswith(TIMES) and new.startswith(TIMES):
        return f"{value}::{new}"
    if old == "boolean" and new.startswith(NUMBERS):
        return f"{value}::integer::{new}"
    return f"{value}::text::{new}"


def converted(column: str, old: str, new: str) -> str:
    """Return SQL that converts a column to another type. Values that are parsed as text follow the conversion rule."""
    if (old == "text" and new != old) or (new.startswith(TIMES) and not old.startswith(TIMES)):
        return converting(f"{column}::text", column, new)
    return cast(column, old, new)


def kept_rows(old: Table, new: Table) -> str:
    if old.typologies and new.typologies:
        return f"{TYPOLOGY_COLUMN} in ({', '.join(map(literal, sorted(new.typologies)))})"
    return "true"


def read_text_columns(owner: Connection, changes: Sequence[tuple[Table, Table, Sources]], timezone: str) -> Retyped:
    """Parse each text column whose type changes, by the rules for files. Both layers are parsed together."""
    selections: dict[tuple[str, str], list[str]] = {}
    for old, new, sources in changes:
        old_types = dict(old.columns)
        for name, new_type in new.columns:
            if name in sources and old_types[sources[name]] == "text" and new_type not in ("text", "jsonb"):
                selection = f"select {quoted(sources[name])} from {old.sql} where {kept_rows(old, new)}"
                selections.setdefault((sources[name], new_type), []).append(selection)
    retyped = {}
    for (column, new_type), selected in selections.items():
        try:
            table = _read_into_table(owner, " union all ".join(selected), new_type, timezone)
        except Refusal as refusal:
            raise Refusal(
                f"The column {column} of {changes[0][0].name} cannot become {new_type}: {refusal} Correct such "
                "values first. Numbers like 1500.5 and dates like 2026-03-31 are always understood."
            ) from None
        # No column's name starts with a space.
        retyped[column] = f'(select " value" from {table} where " text" = {quoted(column)})::{new_type}'
    return retyped


def _read_into_table(owner: Connection, selection: str, new_type: str, timezone: str) -> str:
    """Create a temporary table that maps each distinct text to its parsed value, and return its name."""
    # The file readers take a tenth of a second to import, which most changes never need.
    from workspaces.files.copying import copy_in
    from workspaces.files.text_values import read_values

    def texts() -> Iterator[list[str]]:
        with owner.cursor(f"texts_{uuid4().hex}") as cursor:
            cursor.execute(f"select distinct text from ({selection}) as texts(text) where text is not null")
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield [text for (text,) in rows]

    table = quoted("pg_temp", f"retyped_{uuid4().hex}")
    owner.execute(f'create table {table} (" text" text, " value" text) on commit drop')
    # One COPY for each batch, because reading the next one needs the same connection.
    for batch in read_values(texts, new_type, timezone):
        copy_in(owner, table, [" text", " value"], [batch])
    owner.execute(f'create index on {table} using hash (" text"); analyze {table}')
    return table
