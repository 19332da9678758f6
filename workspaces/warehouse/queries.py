"""Read-only queries under a workspace's reader login. Nothing is ever committed."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Self

import psycopg
from django.conf import settings
from psycopg import errors, postgres
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.string import TextLoader

from workspaces.errors import IF_TAKEN_BACK, Refusal
from workspaces.utilities.supervision import Deadline, interruptible, supervised
from workspaces.warehouse import wrapping
from workspaces.warehouse.connections import Connection, connect, connect_as_owner, end_backend
from workspaces.warehouse.limits import advice_on_limit, reason_for_stop
from workspaces.warehouse.logins import repair_login
from workspaces.warehouse.names import Login, Site
from workspaces.warehouse.priority import LowPriority

PAGE_SECONDS = 30
PAGE_LOCK_SECONDS = 2
MAX_SQL_LENGTH = 1_000_000
MAX_SHOWN_LENGTH = 500
MAX_SAMPLE_LENGTH = 32_000_000
AUTHOR_START = "/*tierflow*/"
"""Marks where the author's text starts in a query that Tierflow has wrapped."""
NUMBER_SPELLING = re.compile(r"integer|bigint|int\d|float\d|double( precision)?|numeric(\(.*\))?")
NUMBER_TYPES = {postgres.types[name].oid for name in ("int2", "int4", "int8", "numeric", "float4", "float8")}

Row = tuple[str | None, ...]
"""A result row, with each value in PostgreSQL's text format."""


class QueryError(Refusal):
    def __init__(self, message: str, sql: str = "", position: int = 0) -> None:
        self.cause, self.position = message, position
        before = sql[: position - 1].rpartition(AUTHOR_START)[2].split("\n")
        self.line = len(before) if position else None
        self.column = len(before[-1]) + 1 if position else None
        super().__init__(f"Line {self.line}, column {self.column}: {message}" if position else message)


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    is_number: bool
    has_decimals: bool = False

    @classmethod
    def of_type(cls, name: str, kind: str) -> Self:
        """The type is spelled as in a dataset, or as PostgreSQL displays it."""
        if not NUMBER_SPELLING.fullmatch(kind):
            return cls(name, False)
        return cls(name, True, kind.startswith(("numeric", "double", "float")) and not kind.endswith(",0)"))


@dataclass(frozen=True, slots=True)
class Sample:
    """The first rows of a result, with long values truncated."""

    columns: list[Column]
    rows: list[Row]
    has_more: bool


@contextmanager
def reading(site: Site, sql: str = "", seconds: float = PAGE_SECONDS, patient: bool = False) -> Iterator[Connection]:
    """Open a reader's connection inside a transaction. Errors become a QueryError that points into `sql`.

    Unless `patient` is set, the query does not wait for a table that is being rewritten.
    """
    if len(sql) > MAX_SQL_LENGTH or "\0" in sql:
        raise QueryError(f"A query may have up to {MAX_SQL_LENGTH:,} characters, none of them NUL.")
    with guarded(_connect(site), sql, seconds, patient) as connection:
        yield connection


@contextmanager
def guarded(
    connection: Connection, sql: str = "", seconds: float = PAGE_SECONDS, patient: bool = False
) -> Iterator[Connection]:
    """Run a read-only transaction with a time limit, and then close the connection.

    The limit is enforced from outside, because a query can change its own settings. Any other supervisor of the
    caller can end the query in the same way.
    """
    pid, login = connection.info.backend_pid, connection.info.user
    deadline = Deadline(seconds, QueryError(f"The query was ended after {seconds:g} seconds. Narrow it down."))
    priority = [LowPriority(pid)] if settings.EMBEDDED_POSTGRES else []

    def end() -> None:
        with connect_as_owner() as owner:
            end_backend(owner, pid, login)

    try:
        with closing(connection), supervised(deadline, *priority), interruptible(end):
            connection.execute(f"begin read only; set local lock_timeout = '{0 if patient else PAGE_LOCK_SECONDS}s'")
            yield connection
    except psycopg.Error as error:
        if reason := reason_for_stop(error, pid):
            raise QueryError(reason) from None
        raise as_query_error(error, sql) from None


def stream(connection: Connection, sql: str, chunk: int = 1) -> tuple[list[Column], Generator[Row, None, None]]:
    """Run one statement, and return its columns and a generator of its rows.

    No server-side cursor is used, so the query can get a parallel plan. Close the generator before the connection.
    """
    return _columns(describe(connection, sql)), _rows(connection, sql, chunk)


def sample(connection: Connection, sql: str, limit: int, whole: bool = False) -> Sample:
    """Return the first `limit` rows of a query. Long values are truncated, or with `whole` refused, by the server."""
    result = describe(connection, sql)
    return _sample(connection, _bounded(sql, result, limit, whole), result, limit, whole)


def first_rows(site: Site, sql: str, limit: int) -> Sample:
    with reading(site, sql) as connection:
        return sample(connection, sql, limit)


def preview(site: Site, sql: str, limit: int = 20) -> Sample:
    """Return the first rows of a query that contains variables' values.

    The SQL is sent as a parameter, so that the login's other connections cannot read it.
    """
    with reading(site, sql) as connection:
        # The first cursor only describes the columns. Nothing is fetched from it.
        connection.execute("select tierflow.open('described', %s)", [sql])
        result = describe(connection, "fetch described")
        connection.execute("select tierflow.open('preview', %s)", [_bounded(sql, result, limit)])
        return _sample(connection, f"fetch {limit + 1} from preview", result, limit)


def _bounded(sql: str, result: PGresult, limit: int, whole: bool = False) -> str:
    if not wrapping.can_be_wrapped(sql):
        return sql
    described = wrapping.description_of(sql, result)
    if whole:
        return f"{wrapping.without_large_rows(described)} limit {limit + 1}"
    return f"{wrapping.with_short_values(described, MAX_SHOWN_LENGTH + 1)} limit {limit + 1}"


def _sample(connection: Connection, sql: str, result: PGresult, limit: int, whole: bool = False) -> Sample:
    with closing(_rows(connection, sql)) as rows:
        head = islice(rows, limit + 1)
        first = list(_within_limit(head)) if whole else [tuple(map(shortened, row)) for row in head]
    return Sample(_columns(result), first[:limit], len(first) > limit)


def _columns(result: PGresult) -> list[Column]:
    def column(place: int) -> Column:
        name, kind = (result.fname(place) or b"").decode(), result.ftype(place)
        if kind not in NUMBER_TYPES:
            return Column(name, False)
        return Column.of_type(name, postgres.types[kind].get_type_display(fmod=result.fmod(place)))

    return list(map(column, range(result.nfields)))


def _rows(connection: Connection, sql: str, chunk: int = 1) -> Generator[Row, None, None]:
    cursor = connection.cursor()
    for kind in postgres.types:
        cursor.adapters.register_loader(kind.oid, TextLoader)
        cursor.adapters.register_loader(kind.array_oid, TextLoader)
    yield from cursor.stream(sql, size=chunk if psycopg.capabilities.has_stream_chunked() else 1)


def _connect(site: Site) -> Connection:
    try:
        return connect(site, Login.READER)
    except psycopg.OperationalError:
        repair_login(site, Login.READER)
        return connect(site, Login.READER)


def describe(connection: Connection, sql: str) -> PGresult:
    """Return a description of the query's columns. PostgreSQL parses the query but does not run it."""
    result = connection.pgconn.prepare(b"", sql.encode(errors="replace"))
    if result.status == ExecStatus.COMMAND_OK:
        result = connection.pgconn.describe_prepared(b"")
    if result.status != ExecStatus.COMMAND_OK:
        raise errors.error_from_result(result)
    if not result.nfields:
        raise QueryError("Queries are read-only. Write one statement that returns rows, such as a select.")
    return result


def _within_limit(rows: Iterator[Row]) -> Iterator[Row]:
    length = 0
    for row in rows:
        length += len(row) + sum(map(len, filter(None, row)))
        if length > MAX_SAMPLE_LENGTH:
            raise QueryError(f"The rows contain over {MAX_SAMPLE_LENGTH:,} characters. Ask for fewer, or export them.")
        yield row


def shortened(value: str | None) -> str | None:
    return value[:MAX_SHOWN_LENGTH] + "…" if value and len(value) > MAX_SHOWN_LENGTH else value


def as_query_error(error: psycopg.Error, sql: str) -> QueryError:
    if isinstance(error, errors.LockNotAvailable):
        return QueryError("A run or a change is rewriting this dataset. Try again when it has ended.")
    details = error.diag
    if wrapping.ROW_TOO_LARGE in (details.message_primary or ""):
        return QueryError(
            f"A row contains over {wrapping.MAX_ROW_BYTES:,} bytes. Leave out its longest column, or select a part "
            "of it, as in left(note, 1000)."
        )
    if "multiple commands" in (details.message_primary or ""):
        return QueryError("A query must be one statement. Remove the others.")
    advice = advice_on_limit(error) or details.message_hint
    if (details.message_primary or "").startswith(("permission denied for schema", "permission denied for table")):
        advice = f"A query reads only its workspace and what is shared with it. {IF_TAKEN_BACK}"
    message = " ".join(filter(None, [f"{details.message_primary or error}.", details.message_detail, advice]))
    position = details.internal_position if details.internal_query == sql else details.statement_position
    return QueryError(message, sql, int(position or 0) if sql else 0)
