"""What all engines outside PostgreSQL share: their rows stream into a temporary table of the activity's transaction."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import IO, NamedTuple, Protocol, runtime_checkable

import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from tasks.engines.base import Result
from tasks.engines.inputs import Name, Session
from tasks.transaction.statements import FilledCode, Statement
from tasks.transaction.transaction import Transaction
from workspaces.columnar.values import INFINITY
from workspaces.errors import Refusal
from workspaces.files.copying import copy_arrow, create_temporary
from workspaces.warehouse.names import quoted
from workspaces.warehouse.query_plans import QueryPlan

DAY = 86_400_000_000
JULIAN_DAY_OF_1970 = 2_440_588
USUAL_DAYS = range(-354_285, 2_932_897)
"""The years 1000 to 9999, as days since 1970."""


class Rows(NamedTuple):
    names: list[str]
    types: list[str]
    """PostgreSQL's type for each column."""
    batches: Iterator[pa.RecordBatch]
    """A column has the Arrow type that equals its type, or has PostgreSQL's text for each value."""


class Vocabulary(NamedTuple):
    keywords: list[str]
    functions: list[str]
    tables: list[str]
    """The engine's own tables, each with its schema."""


class QueryFailed(Refusal):
    def __init__(self, cause: str, offset: int | None = None, advice: str = "") -> None:
        super().__init__(f"{cause}\n{advice}".strip())
        self.cause, self.advice = cause, advice
        self.offset = offset
        """The place in the query's text, counted from 0."""


class Service(Protocol):
    """An engine outside PostgreSQL. It gets its tables from `find_inputs`, and raises QueryFailed."""

    def query(
        self, session: Session, text: str, tables: Collection[Name], limit: int | None
    ) -> AbstractContextManager[Rows]:
        """Run a query. `tables` are the names that the parser has found in it."""

    def plan(self, session: Session, text: str, tables: Collection[Name], is_run: bool) -> QueryPlan:
        """Return the query's plan. With `is_run`, run it for real figures, and drop its rows."""


@runtime_checkable
class ParquetWriter(Protocol):
    """A service that writes Parquet itself."""

    def write_parquet(self, session: Session, text: str, tables: Collection[Name], file: IO[bytes]) -> int: ...


class RunAgain(Exception):
    """The batches have ended early, because only this other service can give all rows."""

    def __init__(self, service: Service) -> None:
        self.service = service


@dataclass(frozen=True, slots=True)
class Outside:
    service: Service
    session: Session
    transaction: Transaction
    tables_in: Callable[[str], Collection[Name]]
    observe: Callable[[str, Rows, pa.RecordBatch], None] | None = None
    """Receives each batch with its query's place, from another thread."""

    def run(self, query: FilledCode, limit: int | None = None) -> Result:
        try:
            with (
                self.explaining(query),
                self.service.query(self.session, query.text, self.tables_in(query.text), limit) as rows,
            ):
                table = self.receive(query.place, rows)
        except RunAgain as again:
            return replace(self, service=again.service, observe=None).run(query, limit)
        columns = ", ".join(f"c{index} as {quoted(name)}" for index, name in enumerate(rows.names))
        return Result([f"select {columns} from {table}"], lambda: rows.names)

    def write_parquet(self, query: FilledCode, file: IO[bytes]) -> int | None:
        if not isinstance(self.service, ParquetWriter):
            return None
        with self.explaining(query):
            return self.service.write_parquet(self.session, query.text, self.tables_in(query.text), file)

    @contextmanager
    def explaining(self, query: FilledCode) -> Iterator[None]:
        try:
            with self.transaction.explaining([Statement(query.place, [])]):
                yield
        except QueryFailed as failure:
            where = Statement(query.place, [query]).where(failure.offset)
            raise Refusal(f"{failure.cause} ({where})\n{failure.advice}".strip()) from None

    def receive(self, place: str, rows: Rows) -> str:
        columns = {f"c{index}": kind for index, kind in enumerate(rows.types)}
        # Each table keeps a lock until the commit, so the passes of a loop share one.
        name = f"tierflow_{sha256(repr((place, columns)).encode()).hexdigest()[:16]}"
        table, connection = quoted("pg_temp", name), self.transaction.flush()
        if name in self.transaction.made_tables:
            connection.execute(f"truncate {table}".encode())
        else:
            create_temporary(connection, name, columns)
            self.transaction.made_tables.add(name)
        try:
            copy_arrow(connection, table, list(columns), self.batches(place, rows))
        except psycopg.DataError as error:
            if not (found := re.search(r"column c(\d+)", error.diag.context or "")):
                raise
            raise _unstorable(rows.names[int(found[1])], error.diag.message_primary) from None
        return table

    def batches(self, place: str, rows: Rows) -> Iterator[pa.RecordBatch]:
        for batch in rows.batches:
            yield _storable(batch, rows)
            if self.observe:
                self.observe(place, rows, batch)


def _unstorable(column: str, cause: str | None) -> QueryFailed:
    return QueryFailed(f"PostgreSQL cannot store a value of the column {column}: {cause}")


def _storable(batch: pa.RecordBatch, rows: Rows) -> pa.RecordBatch:
    columns = []
    for values, name, kind in zip(batch.columns, rows.names, rows.types, strict=True):
        if pa.types.is_string(values.type) and pc.match_substring_regex(values, r"\x00").true_count:
            raise _unstorable(name, "it contains a NUL character")
        columns.append(with_any_year(values, kind))
    return pa.record_batch(columns, names=batch.schema.names)


def with_any_year(values: pa.Array, kind: str) -> pa.Array:
    """Return the values, or PostgreSQL's text for them if they are times that Arrow cannot write."""
    if kind not in INFINITY or not pa.types.is_temporal(values.type) or values.null_count == len(values):
        return values
    counts, per_day = (values.cast(pa.int32()), 1) if kind == "date" else (values.cast(pa.int64()), DAY)
    if all(extreme.as_py() // per_day in USUAL_DAYS for extreme in pc.min_max(counts).values()):
        return values
    return pa.array([None if count is None else _time_text(count, kind) for count in counts.to_pylist()], pa.string())


def _time_text(count: int, kind: str) -> str:
    if abs(count) == INFINITY[kind]:
        return "infinity" if count > 0 else "-infinity"
    if kind == "date":
        return f"J{count + JULIAN_DAY_OF_1970}"
    days, rest = divmod(count, DAY)
    seconds, microseconds = divmod(rest, 1_000_000)
    return f"J{days + JULIAN_DAY_OF_1970} {seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}.{microseconds:06}+00"
