"""Messages between a script and the worker: a kind, a length and a body.

The script sends UTF-8 fields separated by NUL, and rows in the text format of COPY. The worker, which the script can
trust, replies in marshal's format.
"""

import marshal
import os

QUERY, FETCH, SETV, COLUMNS, ROWS, END_WRITE, REPLY = b"Q", b"F", b"S", b"C", b"R", b"E", b"A"
JSON_COLUMNS, FAILED, AGAIN = b"J", b"X", b"G"
STARTED = b"+"
SERVED = "s3://served/"
"""Where DuckDB finds the files that the worker reads for it. It joins and caches reads only for schemes it knows."""
NOTHING = marshal.dumps(None)
HEADER_SIZE = 5
BATCH_SIZE = 256 * 1024
MAX_BYTES = 32 * 1024 * 1024
# Bash scripts choose low numbers, or 200, for descriptors of their own.
CONTROL_DESCRIPTOR, REPORT_DESCRIPTOR = 187, 188


def message(kind: bytes, body: bytes) -> bytes:
    return kind + len(body).to_bytes(HEADER_SIZE - 1) + body


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def read_body(descriptor: int) -> bytes:
    return _read(descriptor, int.from_bytes(_read(descriptor, HEADER_SIZE)[1:]))


def _read(descriptor: int, size: int) -> bytes:
    pieces = []
    while size:
        pieces.append(os.read(descriptor, min(size, BATCH_SIZE)))
        if not pieces[-1]:
            raise EOFError("The worker has disconnected.")
        size -= len(pieces[-1])
    return b"".join(pieces)
