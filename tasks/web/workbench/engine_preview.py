"""The first rows of a query that runs outside PostgreSQL."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from tasks.engines.dialects import dialect_of
from tasks.engines.outside import with_any_year
from tasks.engines.services import service_for
from tasks.planning.analysis import analyse
from tasks.transaction.transaction import send_call
from workspaces.errors import Refusal
from workspaces.utilities.supervision import interruptible
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, sql_type
from workspaces.warehouse.queries import MAX_SHOWN_LENGTH, Column, Sample, reading

ROWS = 20
NUMBERS = ("integer", "bigint", "numeric", "real", "double")


@dataclass(frozen=True)
class PreviewSession:
    """Implements tasks.engines.inputs.Session, under the read-only login."""

    site: Site
    datasets: Collection[str]
    connection: Connection
    stopped: threading.Event = field(default_factory=threading.Event)

    def call(self, function: str, parameters: Sequence[str]) -> Any:
        return send_call(self.connection, function, parameters)

    def connect(self) -> Connection:
        return self.connection

    def stop_if_asked(self) -> None:
        if self.stopped.is_set():
            raise Refusal("The preview was stopped.")

    def note_copy(self, code: str, seconds: float) -> None:
        pass


def preview_outside(site: Site, datasets: Collection[str], engine: str, query: str) -> Sample:
    service, tables = service_for(engine, stays_warm=False), analyse(query, dialect_of(engine)).tables
    with reading(site) as connection:
        session = PreviewSession(site, datasets, connection)
        with interruptible(session.stopped.set), service.query(session, query, tables, ROWS + 1) as found:
            rows = [
                row
                for batch in found.batches
                for row in zip(*map(_shown, batch.columns, found.types, [connection] * len(found.types)), strict=True)
            ]
    columns = [Column(name, kind in NUMBERS) for name, kind in zip(found.names, found.types, strict=True)]
    return Sample(columns, rows[:ROWS], len(rows) > ROWS)


def _shown(values: pa.Array, kind: str, connection: Connection) -> list[str | None]:
    """Return the texts that PostgreSQL shows for these values, as the target will."""
    if kind == "bytea":
        values = pa.array([None if each is None else rf"\x{each.hex()}" for each in values.to_pylist()], pa.string())
    texts = with_any_year(values, kind).cast(pa.string()).to_pylist()
    if kind not in ("text", "jsonb", "bytea"):
        query = f"select case when v is not null then concat(v) end from unnest(%s::text[]::{sql_type(kind)}[]) as v"
        texts = [text for (text,) in connection.execute(query.encode(), [texts])]
    return [text[:MAX_SHOWN_LENGTH] + "…" if text and len(text) > MAX_SHOWN_LENGTH else text for text in texts]
