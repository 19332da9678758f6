"""An analyst's query on an external PostgreSQL database."""

import os
import socket
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import psycopg

from workspaces.exports.results import QueryDescription, copy_out, describe_query
from workspaces.models import Connection
from workspaces.sources.base import Row, Source, SourceError
from workspaces.sources.connectors.postgresql import connect, error_text
from workspaces.warehouse.queries import MAX_SHOWN_LENGTH
from workspaces.warehouse.wrapping import with_short_values


class PostgreSQLQuery(Source):
    def __init__(self, connection: Connection, query: str, timezone: str) -> None:
        self.connection, self.query = connection, query
        self.remote = connect(connection, timezone)
        # A duplicate stays valid for `cancel` even if libpq has closed its own descriptor.
        self.socket = socket.socket(fileno=os.dup(self.remote.fileno()))
        self.is_cancelled = False

    @cached_property
    def described(self) -> QueryDescription:
        with self._explaining(""):
            return describe_query(self.remote, self.query)

    def describe(self) -> list[tuple[str, str]]:
        return list(zip(self.described.names, self.described.types, strict=True))

    def batches(self) -> Generator[bytes, None, None]:
        with self._explaining("copy ("):
            yield from copy_out(self.remote, self.described.query)

    def first_rows(self, count: int) -> list[Row]:
        values = with_short_values(self.described, MAX_SHOWN_LENGTH + 1)
        statement = f"copy ({values} limit {count}) to stdout"
        prefix = statement[: statement.index(self.described.query) + 1]
        with self._explaining(prefix), self.remote.cursor().copy(statement.encode()) as copy:
            return list(copy.rows())

    def cancel(self) -> None:
        self.is_cancelled = True
        with suppress(psycopg.Error):
            self.remote.cancel_safe(timeout=2)
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.socket.close()
        self.remote.close()

    @contextmanager
    def _explaining(self, prefix: str) -> Iterator[None]:
        """Convert the driver's errors. `prefix` is the text that precedes the query in the statement."""
        try:
            yield
        except psycopg.Error as error:
            if self.is_cancelled:
                raise SourceError(f"The query on {self.connection} was stopped.") from None
            position = int(error.diag.statement_position or 0) - 1 - len(prefix)
            message = f"The query on {self.connection} failed: {error_text(self.connection, error)}"
            raise SourceError(message, position if position >= 0 else None) from None
