"""Reading the versions that versions.sql records."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

from psycopg.rows import class_row

from workspaces.warehouse.connections import Connection

HISTORY_SCHEMA = "tierflow$history"


class Kind(StrEnum):
    FIRST = "first"
    """The state in which a dataset was when versions began."""
    EARLIER = "earlier"
    """A person's change from before there were versions."""
    CREATE = "create"
    ACTIVITY = "activity"
    LOAD = "load"
    EDIT = "edit"
    UNDO = "undo"
    COPY = "copy"
    WITHDRAWAL = "withdrawal"
    """Rows left the reporting copy. The dataset has a version with the same id and no rows."""
    COLUMNS = "columns"
    DROP = "drop"


@dataclass(frozen=True, slots=True)
class Version:
    """One part's share of a change. All parts that one change touched have the same id."""

    id: int
    schema: str
    dataset: str
    typology: str
    at: datetime
    kind: str
    actor: str
    run: int | None
    activity: str
    file: str
    comment: str
    added: int | None
    removed: int | None
    changed: int | None
    kept: str | None
    kept_in: str | None
    kept_rows: int
    old_shape: dict[str, Any] | None


COLUMNS = [field.name for field in fields(Version)]
LATEST = """(schema, dataset, typology, id) in (
    select schema, dataset, key, value::bigint
    from unnest(%s::text[], %s::text[]) as wanted(schema, dataset),
        jsonb_each_text(tierflow.current_versions(schema, dataset))
)"""


def find_versions(owner: Connection, condition: str, values: Sequence[Any] | Mapping[str, Any]) -> list[Version]:
    """Return the versions that meet an SQL condition, oldest first."""
    query = f"select {', '.join(COLUMNS)} from tierflow.versions where {condition} order by id, schema, typology"
    with owner.cursor(row_factory=class_row(Version)) as cursor:
        return cursor.execute(query, values or None).fetchall()


def latest_versions(owner: Connection, tables: Collection[tuple[str, str]]) -> list[Version]:
    """Return the current version of every part of these tables, each given as its schema and dataset code."""
    return find_versions(owner, LATEST, [[schema for schema, _ in tables], [code for _, code in tables]])


def current_versions(owner: Connection, schema: str, code: str) -> dict[str, int]:
    """Return the id of each part's current version, by typology. A dataset without typologies has the key ''."""
    return {version.typology: version.id for version in latest_versions(owner, [(schema, code)])}


def count_kept_rows(owner: Connection, schema: str, code: str) -> int:
    query = "select coalesce(sum(kept_rows), 0) from tierflow.versions where schema = %s and dataset = %s"
    [(count,)] = owner.execute(query, [schema, code])
    return int(count)


def latest_loads(owner: Connection, schema: str) -> dict[str, str]:
    """Return, by dataset, the name of the file that a person last loaded into it."""
    query = """
        select distinct on (dataset) dataset, file from tierflow.versions
        where schema = %s and kind = 'load' order by dataset desc, id desc
    """
    return dict(owner.execute(query, [schema]).fetchall())
