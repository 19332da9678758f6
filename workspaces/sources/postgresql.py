"""Running an analyst's query on an external database."""

import os
import socket
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress

import psycopg
from django.db import connections

from workspaces.errors import Refusal
from workspaces.exports.results import Described, copy_out, describe_query
from workspaces.models import Connection as Definition
from workspaces.models import Workspace
from workspaces.sources.connections import connect, describe, usable_connection
from workspaces.warehouse.connections import Connection

POLL_SECONDS = 0.2


class RemoteError(Refusal):
    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position
        """From 0, in the query."""


class Remote:
    """Its errors are told apart from those of the local connection, which is in use at the same time."""

    def __init__(self, definition: Definition, connection: Connection) -> None:
        self.definition, self.connection = definition, connection
        self.stopped = threading.Event()

    def describe(self, query: str) -> Described:
        with self._explaining(""):
            return describe_query(self.connection, query)

    def blocks(self, described: Described) -> Generator[bytes, None, None]:
        with self._explaining("copy ("):
            yield from copy_out(self.connection, described.query)

    def first_rows(self, described: Described, count: int) -> list[tuple[str | None, ...]]:
        statement = f"copy (select * from {described.query} t limit {count}) to stdout"
        with self._explaining("copy (select * from ("), self.connection.cursor().copy(statement.encode()) as copy:
            return list(copy.rows())

    @contextmanager
    def _explaining(self, prefix: str) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if self.stopped.is_set():
                raise RemoteError(f"The query on {self.definition} was stopped.") from None
            position = int(error.diag.statement_position or 0) - 1 - len(prefix)
            message = f"The query on {self.definition} failed: {describe(self.definition, error)}"
            raise RemoteError(message, position if position >= 0 else None) from None


@contextmanager
def remote_session(workspace: Workspace, name: str, timezone: str, is_stopped: Callable[[], bool]) -> Iterator[Remote]:
    definition = usable_connection(workspace, name)
    with closing(connect(definition, timezone)) as connection:
        remote = Remote(definition, connection)
        with _watched(connection, is_stopped, remote.stopped):
            yield remote


@contextmanager
def _watched(remote: Connection, is_stopped: Callable[[], bool], stopped: threading.Event) -> Iterator[None]:
    """Asks from another thread, as this one may be waiting for a server that says nothing."""
    finished = threading.Event()

    def watch() -> None:
        try:
            while not finished.wait(POLL_SECONDS):
                if is_stopped():
                    stopped.set()
                    with suppress(psycopg.Error):
                        remote.cancel_safe(timeout=2)
                    with suppress(OSError):
                        line.shutdown(socket.SHUT_RDWR)
                    return
        finally:
            connections.close_all()

    with socket.socket(fileno=os.dup(remote.fileno())) as line:
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
