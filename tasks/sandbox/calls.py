"""The worker's end of one `query`, `write` or `setv`. Nothing that comes from the script is trusted."""

import marshal
from socket import socket

from tasks.sandbox.host import Host, Result
from tasks.sandbox.runtime import wire
from workspaces.errors import Refusal

_FIRST_BATCH_ROWS, _MAX_BATCH_ROWS = 8, 10_000
_MAX_FIELDS = 2000


def protocol_error() -> Refusal:
    return Refusal("The script sent the worker something that is not a query, write or setv. Use only these three.")


class Call:
    def __init__(self, connection: socket, host: Host) -> None:
        connection.setblocking(False)
        self.connection, self.host = connection, host
        self.received = bytearray()
        self.unsent = memoryview(b"")
        self.result: Result | None = None
        self.batch_rows = _FIRST_BATCH_ROWS
        self.is_writing = False
        self.columns: list[str] = []

    def proceed(self) -> bool:
        """Do what is possible without waiting for the script. Return False once the script has disconnected."""
        try:
            if self.unsent:
                self.unsent = self.unsent[self.connection.send(self.unsent) :]
            elif data := self.connection.recv(wire.BATCH_SIZE):
                self.received += data
            else:
                return False
        except BlockingIOError:
            return True
        except ConnectionError:
            return False
        while not self.unsent and (message := self._next_message()):
            self._answer(*message)
        return True

    def close(self) -> None:
        self.connection.close()
        if self.result:
            self.result.close()

    def _next_message(self) -> tuple[bytes, bytearray] | None:
        end = wire.HEADER_SIZE + int.from_bytes(self.received[1 : wire.HEADER_SIZE])
        if len(self.received) < end:
            return None
        message = bytes(self.received[:1]), self.received[wire.HEADER_SIZE : end]
        del self.received[:end]
        return message

    def _answer(self, kind: bytes, body: bytearray) -> None:
        match kind, [] if kind == wire.ROWS else _fields(body):
            case wire.QUERY, [sql] if not self.result:
                self.result = self.host.query(sql)
                self._reply(marshal.dumps([tuple(column) for column in self.result.columns]))
            case wire.FETCH, _ if self.result:
                self._fetch(self.result)
            case wire.SETV, [name, *value] if len(value) <= 1:
                self.host.setv(name, value[0] if value else None)
                self._reply()
            case wire.JSON_COLUMNS, _:
                self._reply(marshal.dumps(self.host.json_columns()))
            case wire.COLUMNS, columns:
                self.is_writing, self.columns = True, columns
            case wire.ROWS, _ if self.is_writing:
                self.host.write(self.columns, bytes(body))
            case wire.END_WRITE, _:
                self.is_writing = False
                self._reply()
            case _:
                raise protocol_error()

    def _reply(self, body: bytes = wire.NOTHING) -> None:
        self.unsent = memoryview(wire.message(wire.REPLY, body))

    def _fetch(self, result: Result) -> None:
        # Version 2 does not look for repeated objects, which makes it faster.
        body = marshal.dumps(result.fetch(self.batch_rows), 2)
        # Batches grow to a size in bytes, so that wide rows cost no more memory than narrow ones.
        fitting = self.batch_rows * wire.BATCH_SIZE // len(body)
        self.batch_rows = max(1, min(fitting, self.batch_rows * 8, _MAX_BATCH_ROWS))
        self._reply(body)


def _fields(body: bytearray) -> list[str]:
    if body.count(0) > _MAX_FIELDS:
        raise protocol_error()
    try:
        return body.decode().split("\0")
    except UnicodeDecodeError:
        raise protocol_error() from None
