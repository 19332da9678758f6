"""Copying rows into new tables as frozen rows, which only COPY can do.

Otherwise a reader with an older snapshot would see a new table as empty.
"""

import tempfile
from collections.abc import Sequence
from itertools import chain, islice

from workspaces.utilities.supervision import checkpoint
from workspaces.warehouse.connections import Connection

BINARY_HEADER, BINARY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
BLOCK_BYTES = 1 << 17


def fill_frozen(owner: Connection, rows: str, tables: Sequence[tuple[str, int | None]]) -> None:
    """Give each table its number of the query's rows, in order. None stands for all that are left."""
    with tempfile.TemporaryFile() as spool, owner.cursor() as cursor:
        ends = []
        with cursor.copy(f"copy ({rows}) to stdout (format binary)") as source:
            # The server sends one message for each row. The header is part of the first, and the trailer is the last.
            messages = iter(source)
            remaining = chain([bytes(next(messages))[len(BINARY_HEADER) :]], messages)
            for _, count in tables:
                spool.writelines(islice(remaining, count))
                ends.append(spool.tell())
            spool.writelines(remaining)
        ends[-1] = spool.tell() - len(BINARY_TRAILER)
        spool.seek(0)
        for (table, _), end in zip(tables, ends, strict=True):
            with cursor.copy(f"copy {table} from stdin (format binary, freeze)") as target:
                target.write(BINARY_HEADER)
                while block := spool.read(min(BLOCK_BYTES, end - spool.tell())):
                    checkpoint()
                    target.write(block)
                target.write(BINARY_TRAILER)
