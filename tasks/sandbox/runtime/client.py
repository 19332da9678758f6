"""The script's end of `query`, `write` and `setv`, in PostgreSQL's text."""

from __future__ import annotations

import _socket
import marshal
import os
import sys

from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

_NUL_REFUSED = "PostgreSQL cannot take text with a NUL character."
_COPY_ESCAPES = ((b"\\", b"\\\\"), (b"\n", b"\\n"), (b"\r", b"\\r"), (b"\t", b"\\t"), (b"\0", b"\t"))


class _Connection:
    def __init__(self) -> None:
        control = _socket.socket(fileno=os.dup(wire.CONTROL_DESCRIPTOR))
        control.send(wire.QUERY)
        _, [(_, _, passed)], _, _ = control.recvmsg(1, _socket.CMSG_LEN(4))
        control.close()
        self.socket = _socket.socket(fileno=int.from_bytes(passed, sys.byteorder))
        os.set_inheritable(self.socket.fileno(), False)

    def send(self, kind: bytes, *fields: str) -> None:
        if any("\0" in field for field in fields):
            raise ValueError(_NUL_REFUSED)
        self.send_body(kind, "\0".join(fields).encode())

    def send_body(self, kind: bytes, body: bytes) -> None:
        self.socket.sendall(wire.message(kind, body))

    def reply(self) -> Any:
        return marshal.loads(wire.read_body(self.socket.fileno()))


class Cursor(_Connection):
    def __init__(self, sql: str) -> None:
        super().__init__()
        self.send(wire.QUERY, sql)
        self.columns: list[tuple[str, str]] = self.reply()

    def batches(self) -> Iterator[list[Sequence[str | None]]]:
        self.send(wire.FETCH)
        while rows := self.reply():
            # The worker fetches the next batch while the script works on this one.
            self.send(wire.FETCH)
            yield rows
        self.socket.close()


class Writer(_Connection):
    """A sender of rows in batches. A cell equal to `null`, a random marker, is written as NULL."""

    def __init__(self) -> None:
        super().__init__()
        self.null = f"<{os.urandom(8).hex()}>"
        self.end_of_row = f"<{os.urandom(8).hex()}>".encode()
        self.columns: list[str] = []
        self.lines: list[bytes] = []
        self.size = 0
        self.send(wire.COLUMNS)

    def json_columns(self) -> set[str]:
        """Return the names of the target's jsonb columns, case-folded."""
        self.send(wire.JSON_COLUMNS)
        return {name.casefold() for name in self.reply()}

    def set_columns(self, columns: list[str]) -> None:
        self._flush()
        self.send(wire.COLUMNS, *columns)
        self.columns = columns

    def add(self, cells: list[str]) -> None:
        line = "\0".join(cells).encode()
        if line.count(0) >= len(cells):
            raise ValueError(_NUL_REFUSED)
        self.lines.append(line)
        self.size += len(line) + len(self.end_of_row)
        if self.size >= wire.BATCH_SIZE:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self.send(wire.END_WRITE)
        self.reply()
        self.socket.close()

    def _flush(self) -> None:
        if self.lines:
            # Escaping a whole batch is many times faster than escaping each cell.
            body = self.end_of_row.join(self.lines)
            for plain, escaped in (*_COPY_ESCAPES, (self.null.encode(), b"\\N"), (self.end_of_row, b"\n")):
                body = body.replace(plain, escaped)
            self.send_body(wire.ROWS, body + b"\n")
        self.lines, self.size = [], 0


def assign(name: str, value: str | None) -> None:
    connection = _Connection()
    connection.send(wire.SETV, name, *([] if value is None else [value]))
    connection.reply()
    connection.socket.close()


def quoted(text: str) -> str:
    """Return an SQL literal that has the same meaning for either value of standard_conforming_strings."""
    body = text.replace("'", "''")
    return " E'" + body.replace("\\", "\\\\") + "'" if "\\" in text else f"'{body}'"
