"""A query through a DB-API driver.

Few drivers can be interrupted while their server is silent. So a thread of its own makes all calls to the driver, and
the caller stops waiting for it on a cancel or a timeout.
"""

import re
import socket
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import chain, islice
from queue import SimpleQueue
from sys import getsizeof
from typing import TYPE_CHECKING, Any, TypeVar

from workspaces.errors import Refusal
from workspaces.sources.base import Argument, Bindable, Row, Source, SourceError
from workspaces.sources.drivers.values import Column, Inexact, column_like
from workspaces.utilities.supervision import POLL_SECONDS, expect_slow_work
from workspaces.warehouse.queries import MAX_SHOWN_LENGTH

if TYPE_CHECKING:
    from workspaces.sources.connectors.drivers import DriverConnector

CONNECT_SECONDS = 10
BATCH_LENGTH = 128 * 1024
SAMPLE_BYTES = 1024 * 1024
_SPECIAL = re.compile(r"[\\\t\n\r\0]")

Result = TypeVar("Result")
Rows = Iterator[Sequence[Any]]


class DriverQuery(Source):
    def __init__(self, connector: "DriverConnector", query: str, arguments: Sequence[Argument] = ()) -> None:
        expect_slow_work()
        self.connector, self.password = connector, connector.password
        self.query, self.arguments = connector.syntax.reading_statement(query), arguments
        self.timeout = int(connector["timeout"])
        self.connect_timeout = min(self.timeout, CONNECT_SECONDS)
        self.driver_timeout = self.timeout + 5
        """It frees the driver's thread soon after the caller has stopped waiting."""
        self.cleanup = ExitStack()
        """What ends the session. It never commits."""
        self.is_stopped = self.is_connected = self.is_complete = False
        self.rows_read = 0
        self._sockets: list[socket.socket] = []
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    @abstractmethod
    def connect(self) -> str:
        """Begin a session that is as read-only as the database allows. Return a few words on the server."""

    @abstractmethod
    def execute(self) -> tuple[list[Column], Rows]: ...

    def interrupt(self) -> None:
        """End the server's work, as far as the driver can. Any thread may call this, at any time."""
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def dial(self, cleanup: ExitStack, timeout: int) -> socket.socket:
        """Return a socket to the server that `interrupt` shuts down."""
        address = self.connector["host"], int(self.connector["port"])
        opened = cleanup.enter_context(socket.create_connection(address, timeout))
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        # TLS takes the descriptor away from the first object.
        self._sockets.append(cleanup.enter_context(opened.dup()))
        return opened

    def error_text(self, error: Exception) -> str:
        return str(error) or str(error.__cause__ or "") or type(error).__name__

    def marked(self, marker: Callable[[int, Bindable], str], escape: Callable[[str], str] = str) -> str:
        """Return the query with a marker in the place of each argument."""
        segments, offset = [], 0
        for number, (start, end, value) in enumerate(self.arguments):
            # A space parts the marker from a word, but in MySQL it would make a comment of 1--?.
            space = "" if self.query[start - 1] == "-" else " "
            segments += [escape(self.query[offset:start]), space, marker(number, value), " "]
            offset = end
        return "".join([*segments, escape(self.query[offset:])])

    @property
    def named_values(self) -> dict[str, Bindable]:
        return {f"p{number}": argument.value for number, argument in enumerate(self.arguments)}

    def typed_by_values(self, names: Sequence[str], rows: Rows) -> tuple[list[Column], Rows]:
        """Take the columns' types from their first values, as each driver describes types in its own way."""
        sample, size = [], 0
        for row in rows:
            sample.append(row)
            self.rows_read += 1
            if (size := size + sum(map(getsizeof, row))) > SAMPLE_BYTES:
                break
        firsts = (next((row[at] for row in sample if row[at] is not None), None) for at in range(len(names)))
        return list(map(column_like, names, firsts)), chain(sample, rows)

    def refusal_of(self, column: str, reason: object) -> SourceError:
        return SourceError(f"The column {column} from {self.connector.connection} {reason}")

    @cached_property
    def server(self) -> str:
        """Connect, and return a few words on the server."""
        words = self.call(self.connect)
        self.is_connected = True
        return words

    @cached_property
    def _result(self) -> tuple[list[Column], Rows]:
        _ = self.server
        return self.call(self.execute)

    def describe(self) -> list[tuple[str, str]]:
        columns, _ = self._result
        if not all(column.name for column in columns):
            raise SourceError("A column of the query has no name. Give it one with AS.")
        return [(column.name, column.type) for column in columns]

    def batches(self) -> Generator[bytes, None, None]:
        columns, rows = self._result
        writers = [_escaping(each.to_text) if each.type in ("text", "bytea") else each.to_text for each in columns]

        def next_batch() -> bytes:
            lines, length = [], 0
            for row in rows:
                self.rows_read += 1
                try:
                    line = "\t".join([r"\N" if v is None else write(v) for write, v in zip(writers, row, strict=True)])
                except Inexact:
                    self._texts(row)
                    raise
                lines.append(line)
                if (length := length + len(line) + 1) > BATCH_LENGTH:
                    break
            else:
                self.is_complete = True
            return "\n".join([*lines, ""]).encode()

        while not self.is_complete:
            yield self.call(next_batch)

    def first_rows(self, count: int) -> list[Row]:
        columns, rows = self._result

        def shortened(row: Sequence[Any]) -> Row:
            # An even length keeps the hexadecimal digits of bytes in pairs.
            length = MAX_SHOWN_LENGTH // 2 * 2 + 2
            pairs = zip(columns, self._texts(row), strict=True)
            return tuple(text[:length] if text and each.type in ("text", "bytea") else text for each, text in pairs)

        found = self.call(lambda: list(map(shortened, islice(rows, count))))
        self.is_complete = len(found) < count
        return found

    def _texts(self, row: Sequence[Any]) -> list[str | None]:
        """Convert one row, or raise an error that names the column."""
        texts = []
        for column, value in zip(self._result[0], row, strict=True):
            try:
                texts.append(None if value is None else _storable(column.to_text(value)))
            except Inexact as reason:
                raise self.refusal_of(column.name, reason) from None
        return texts

    def cancel(self) -> None:
        self.is_stopped = True

    def close(self) -> None:
        def end() -> None:
            if not self.is_complete:
                with suppress(Exception):
                    self.interrupt()
            self._calls.put(None)

        self.is_stopped = True
        ending = threading.Thread(target=end, daemon=True)
        ending.start()
        ending.join(1)

    def call(self, work: Callable[[], Result]) -> Result:
        """Do the work in the driver's thread, and wait for as long as the server shows signs of life."""
        future: Future[Result] = Future()
        self._calls.put((work, future))
        name, limit = self.connector.connection, self.timeout if self.is_connected else self.connect_timeout
        failed = f"The query on {name} failed" if self.is_connected else f"Cannot connect to {name}"
        count, deadline = self.rows_read, time.monotonic() + limit
        while not self.is_stopped and not wait([future], POLL_SECONDS).done:
            if count != self.rows_read:
                count, deadline = self.rows_read, time.monotonic() + limit
            elif time.monotonic() > deadline:
                advice = "If the query needs longer, raise the connection's timeout." * self.is_connected
                raise SourceError(f"{failed}: the server was silent for {limit} s. {advice or 'Check its address.'}")
        if self.is_stopped:
            raise SourceError(f"The query on {name} was stopped.")
        try:
            return future.result()
        except Refusal:
            raise
        except Exception as error:  # Drivers have no common base class, and let errors of sockets through.
            text = self.error_text(error)
            text = text.replace(self.password, "***") if self.password else text
            raise SourceError(f"{failed}: {' '.join(text.split())}") from None

    def _serve(self) -> None:
        with suppress(Exception), self.cleanup:
            while call := self._calls.get():
                work, future = call
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)


def _storable(text: str) -> str:
    if "\0" in text:
        raise Inexact("has a text with a NUL character, which PostgreSQL cannot store. Replace it in the query.")
    return text


def _escaping(to_text: Callable[[Any], str]) -> Callable[[Any], str]:
    def write(value: object) -> str:
        if not _SPECIAL.search(text := to_text(value)):
            return text
        return _storable(text).replace("\\", r"\\").replace("\t", r"\t").replace("\n", r"\n").replace("\r", r"\r")

    return write
