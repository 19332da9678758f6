"""A query on MySQL or MariaDB. Values stay in the server's own text, so that no Python type can round them."""

import ssl
from contextlib import ExitStack, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from workspaces.sources.base import Bindable, SourceError
from workspaces.sources.drivers.base import DriverQuery, Rows
from workspaces.sources.drivers.values import Column, Inexact, as_bytea

# A TIMESTAMP is exact only in UTC. The server's own limits would cut results short, or end a slow reader.
SESSION = (
    "set time_zone = '+00:00', sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824,"
    " net_write_timeout = 3600, sql_mode = replace(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')"
)
INCOMPLETE = {"1260", "1301", "1931"}
"""The warnings by which the server says that it has cut a value or the result short."""
BINARY_CHARSET, FLOATING_SCALE = 63, 31
CASTS = {date: "cast(? as date)", datetime: "cast(? as datetime(6))", time: "cast(? as time(6))"}


def _as_date(text: str) -> str:
    try:
        date.fromisoformat(text[:10])
    except ValueError:
        raise Inexact(
            f"has the value {text}, which is not a date. Correct it at the source, or replace it in the query, "
            "such as with NULLIF."
        ) from None
    return text


def _as_instant(text: str) -> str:
    return _as_date(text) + "+00"


TYPES: dict[int, tuple[Any, ...]] = {
    **dict.fromkeys([FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.YEAR], ("integer",)),
    **dict.fromkeys([FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG], ("bigint",)),
    **dict.fromkeys([FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL], ("numeric",)),
    **dict.fromkeys([FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE], ("double",)),
    **dict.fromkeys([FIELD_TYPE.JSON, FIELD_TYPE.NULL], ("text",)),
    FIELD_TYPE.DATE: ("date", _as_date),
    FIELD_TYPE.DATETIME: ("timestamp", _as_date),
    FIELD_TYPE.TIMESTAMP: ("timestamptz", _as_instant),
    FIELD_TYPE.TIME: ("interval",),  # It can be negative, and longer than a day.
    FIELD_TYPE.BIT: ("numeric", lambda bits: str(int.from_bytes(bits))),
}


class MySQLQuery(DriverQuery):
    def connect(self) -> str:
        self.remote = self._session(self.cleanup, self.connect_timeout, self.driver_timeout)
        with self.remote.cursor() as cursor:
            cursor.execute(SESSION)
            cursor.execute("set session transaction read only")
            cursor.execute("start transaction read only")
            cursor.execute("select version()")
            version = cursor.fetchone()[0]
        encryption = "encrypted" if isinstance(self.remote._sock, ssl.SSLSocket) else "not encrypted"
        return f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.partition('-')[0]}, {encryption}"

    def _session(self, cleanup: ExitStack, connect_timeout: int, read_timeout: int) -> Any:
        connector = self.connector
        line = self.dial(cleanup, connect_timeout)
        remote: Any = pymysql.connect(
            host=connector["host"],
            user=connector["user"],
            password=self.password.encode(),
            database=connector["database"],
            charset="utf8mb4",
            conv=pymysql.converters.encoders,
            ssl=connector.tls_context(),
            local_infile=False,
            read_timeout=read_timeout,
            program_name="tierflow",
            defer_connect=True,
        )
        cleanup.callback(_abandon, remote)
        remote.connect(line)
        return remote

    def execute(self) -> tuple[list[Column], Rows]:
        # The driver would paste arguments into the text. A prepared statement has the server bind them.
        variables = {f"@{name}": _constant(value) for name, value in self.named_values.items()}
        statement = self.marked(lambda _, value: CASTS.get(type(value), "?"))
        assignments = (f"{name} = {value}" for name, value in (variables | {"@query": _constant(statement)}).items())
        self.cursor = cursor = self.remote.cursor(SSCursor)
        cursor.execute(f"set {', '.join(assignments)}")
        cursor.execute("prepare loading from @query")
        cursor.execute("execute loading" + (f" using {', '.join(variables)}" if variables else ""))
        # The public description lacks the sign and the character set.
        fields = cursor._result.fields if cursor.description else []
        return list(map(self._column, fields)), self._rows()

    def _rows(self) -> Rows:
        yield from iter(self.cursor.fetchone, None)
        for _, code, message in self.remote.show_warnings() if self.cursor.warning_count else ():
            if code in INCOMPLETE:
                raise SourceError(f"The result from {self.connector.connection} is incomplete: {message}")

    def _column(self, field: Any) -> Column:
        if field.type_code == FIELD_TYPE.LONGLONG and field.flags & FLAG.UNSIGNED:
            return Column(field.name, "numeric")
        if field.type_code == FIELD_TYPE.FLOAT and field.scale >= FLOATING_SCALE:
            raise self.refusal_of(
                field.name, "is a FLOAT, of which the server sends only six digits. Cast it to DECIMAL or DOUBLE."
            )
        fallback = ("bytea", as_bytea) if field.charsetnr == BINARY_CHARSET else ("text",)
        return Column(field.name, *TYPES.get(field.type_code, fallback))

    def interrupt(self) -> None:
        super().interrupt()
        # The server notices a closed socket only when it has rows to send.
        if hasattr(self, "cursor"):
            with ExitStack() as cleanup:
                self._session(cleanup, 2, 2).query(f"kill {self.remote.thread_id():d}")

    def error_text(self, error: Exception) -> str:
        return str(error.args[-1]) if isinstance(error, pymysql.Error) and error.args else super().error_text(error)


def _constant(value: Bindable) -> str:
    """Return a constant that reads the same in every mode of the server: a number, or text in hexadecimal."""
    if isinstance(value, int | Decimal):
        return f"{Decimal(value):f}"
    if getattr(value, "tzinfo", None):
        raise SourceError(f"MySQL would ignore the offset of {value}. Give the time in UTC, without an offset.")
    return f"_utf8mb4 x'{str(value).encode().hex()}'"


def _abandon(remote: Any) -> None:
    """Close the session without reading the rest of its result, as the driver would."""
    if remote._result:
        remote._result.unbuffered_active = remote._result.has_next = False
    with suppress(pymysql.Error):
        remote.close()
