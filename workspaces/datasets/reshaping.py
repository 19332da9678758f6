"""Changing a table's columns, key or typologies while keeping its rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

from psycopg import errors

from workspaces.datasets.retyping import Retyped, converted, kept_rows
from workspaces.errors import Refusal
from workspaces.warehouse import ddl
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.frozen_rows import fill_frozen
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, quoted
from workspaces.warehouse.partitions import Part


def sources_of(old: Table, new: Table, renames: Mapping[str, str]) -> ddl.Sources:
    """Map each new column to the old column that supplies its values.

    `renames` maps old names to new ones. A rename that was already applied to the table is ignored.
    """
    renamed = {renames[name]: name for name in old.names if renames.get(name) in new.names}
    return {name: name for name in old.names if name in new.names and name not in renamed.values()} | renamed


def new_values(old: Table, new: Table, sources: ddl.Sources, retyped: Retyped, first_typology: str) -> dict[str, str]:
    """Return the SQL for each new column's value. Rows that have no typology yet get `first_typology`."""
    types = dict(old.columns)
    values = {
        name: (retyped.get(sources[name]) or converted(quoted(sources[name]), types[sources[name]], kind))
        if name in sources
        else f"null::{kind}"
        for name, kind in new.columns
    }
    if new.typologies and TYPOLOGY_COLUMN not in sources:
        values[TYPOLOGY_COLUMN] = f"{literal(first_typology)}::text"
    return values


def prepare(owner: Connection, old: Table, new: Table, sources: ddl.Sources, values: Mapping[str, str]) -> list[str]:
    """Do the slow work on a copy, so that the table stays readable. Return the statements that finish the change."""
    if ddl.can_alter(old, new, sources):
        return [ddl.drop_debug_views(old), *ddl.alter(old, new, sources)]
    draft = replace(new, schema=f"draft${uuid4().hex}")
    selection = ", ".join(f"{value} as {quoted(name)}" for name, value in values.items())
    rows = f"select {selection} from {old.sql} where {kept_rows(old, new)}"
    if new.typologies and not old.typologies:
        _refuse_other_typologies(owner, new, rows)
    owner.execute(";".join([f"create schema {quoted(draft.schema)}", *ddl.create(draft)]))
    for typology in draft.typologies:
        of_typology = f"select * from ({rows}) kept where {TYPOLOGY_COLUMN} = {literal(typology)}"
        _fill(owner, draft, draft.partition(typology), of_typology)
    if not draft.typologies:
        _fill(owner, draft, draft.sql, rows)
    owner.execute(";".join([*ddl.add_key_and_indexes(draft), f"analyze {draft.sql}"]))
    moves = [f"alter table {table} set schema {quoted(new.schema)}" for table in draft.family]
    return [ddl.drop_debug_views(old), f"drop table {old.sql}", *moves, f"drop schema {quoted(draft.schema)}"]


def _refuse_other_typologies(owner: Connection, new: Table, rows: str) -> None:
    unlisted = f"select {TYPOLOGY_COLUMN} from ({rows}) kept where ({kept_rows(new, new)}) is not true limit 1"
    for (value,) in owner.execute(unlisted):
        raise Refusal(
            f"The column {TYPOLOGY_COLUMN} of {new.name} contains {'NULL' if value is None else value}, which is not "
            "one of the new typologies. List it too, or correct those rows first."
        )


def _fill(owner: Connection, draft: Table, part: str, rows: str) -> None:
    if draft.partition_by:
        Part(owner, draft, part).split(rows)
    else:
        fill_frozen(owner, rows, [(part, None)])


@contextmanager
def explaining_key(table: Table) -> Iterator[None]:
    start = f"The rows of {table.name} do not fit the key ({', '.join(table.key)})."
    try:
        yield
    except errors.UniqueViolation as error:
        raise Refusal(f"{start} {error.diag.message_detail} Remove the duplicates first.") from None
    except errors.NotNullViolation as error:
        raise Refusal(f"{start} Some have no value in {error.diag.column_name}. Fill it first.") from None
