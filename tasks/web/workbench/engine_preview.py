"""The first rows of a query that runs outside PostgreSQL."""

from collections.abc import Collection
from functools import partial

import pyarrow as pa

from tasks.engines.names import dialect_of
from tasks.engines.outside import with_any_year
from tasks.engines.reading import reader_session
from tasks.engines.services import service_for
from tasks.planning.analysis import analyse
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, sql_type
from workspaces.warehouse.queries import MAX_SHOWN_LENGTH, Column, Sample

ROWS = 20
NUMBERS = ("integer", "bigint", "numeric", "real", "double")


def preview_outside(site: Site, datasets: Collection[str], engine: str, query: str) -> Sample:
    service, tables = service_for(engine, stays_warm=False), analyse(query, dialect_of(engine)).tables
    with reader_session(site, datasets) as session, service.query(session, query, tables, ROWS + 1) as found:
        shown = partial(_shown, session.connection)
        rows = [row for batch in found.batches for row in zip(*map(shown, batch.columns, found.types), strict=True)]
    columns = [Column(name, kind in NUMBERS) for name, kind in zip(found.names, found.types, strict=True)]
    return Sample(columns, rows[:ROWS], len(rows) > ROWS)


def _shown(connection: Connection, values: pa.Array, kind: str) -> list[str | None]:
    """Return the texts that PostgreSQL shows for these values, as the target will."""
    if kind == "bytea":
        values = pa.array([None if each is None else rf"\x{each.hex()}" for each in values.to_pylist()], pa.string())
    texts = with_any_year(values, kind).cast(pa.string()).to_pylist()
    if kind not in ("text", "jsonb", "bytea"):
        query = f"select case when v is not null then concat(v) end from unnest(%s::text[]::{sql_type(kind)}[]) as v"
        texts = [text for (text,) in connection.execute(query.encode(), [texts])]
    return [text[:MAX_SHOWN_LENGTH] + "…" if text and len(text) > MAX_SHOWN_LENGTH else text for text in texts]
