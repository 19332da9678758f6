"""Rows for a page from an engine outside PostgreSQL: the first of a query, or a selection of a file dataset."""

from collections.abc import Collection
from functools import partial

import pyarrow as pa

from tasks.engines.inputs import Name
from tasks.engines.names import DUCKDB
from tasks.engines.outside import with_any_year
from tasks.engines.reading import reader_session
from tasks.engines.services import service_for
from workspaces.datasets.browsing import Selection, files_query
from workspaces.errors import Refusal
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, sql_type
from workspaces.warehouse.queries import MAX_SHOWN_LENGTH, Column, Row, Sample

MAX_PAGE_BYTES = 32 * 2**20
NUMBERS = ("integer", "bigint", "numeric", "real", "double")


def browse_files(site: Site, table: Table, selection: Selection, whole: bool = False, **signal: object) -> Sample:
    query, tables = files_query(site, table, selection), [(table.schema, table.name)]
    return sample_outside(site, [], DUCKDB, query, tables, selection.size, whole)


def sample_outside(
    site: Site,
    datasets: Collection[str],
    engine: str,
    query: str,
    tables: Collection[Name],
    limit: int,
    whole: bool = False,
) -> Sample:
    """Long values are truncated, or with `whole` refused."""
    service, rows, size = service_for(engine, stays_warm=False), list[Row](), 0
    with reader_session(site, datasets) as session, service.query(session, query, tables, limit + 1) as found:
        shown = partial(_shown, session.connection, whole)
        for batch in found.batches:
            if whole and (size := size + batch.nbytes) > MAX_PAGE_BYTES:
                raise Refusal(f"These rows take more than {MAX_PAGE_BYTES // 2**20} MB. Ask for fewer at a time.")
            rows += zip(*map(shown, batch.columns, found.types), strict=True)
    columns = [Column(name, kind in NUMBERS) for name, kind in zip(found.names, found.types, strict=True)]
    return Sample(columns, rows[:limit], len(rows) > limit)


def _shown(connection: Connection, whole: bool, values: pa.Array, kind: str) -> list[str | None]:
    """Return the texts that PostgreSQL shows for these values, as the target will."""
    if kind == "bytea":
        values = pa.array([None if each is None else rf"\x{each.hex()}" for each in values.to_pylist()], pa.string())
    texts = with_any_year(values, kind).cast(pa.string()).to_pylist()
    if kind not in ("text", "jsonb", "bytea"):
        query = f"select case when v is not null then concat(v) end from unnest(%s::text[]::{sql_type(kind)}[]) as v"
        texts = [text for (text,) in connection.execute(query.encode(), [texts])]
    if whole:
        return list(texts)
    return [text[:MAX_SHOWN_LENGTH] + "…" if text and len(text) > MAX_SHOWN_LENGTH else text for text in texts]
