"""Reading a table out of PostgreSQL, as batches of text."""

from collections.abc import Generator, Sequence

import pyarrow as pa
from pyarrow import csv

from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list

BATCH_BYTES = 8 * 2**20


def table_batches(connection: Connection, table: str, names: Sequence[str]) -> Generator[list[pa.Array], None, None]:
    # Without a first line, Arrow would drop a byte order mark from the first value.
    header = ",".join(map(str, range(len(names)))).encode() + b"\n"
    block = bytearray(header)
    statement = f"copy (select {column_list(names)} from {table}) to stdout (format csv)"
    with connection.cursor() as cursor, cursor.copy(statement.encode()) as copy:
        for row in copy:
            block += row
            if len(block) > BATCH_BYTES:
                yield _parsed(block, len(names))
                block = bytearray(header)
    if len(block) > len(header):
        yield _parsed(block, len(names))


def _parsed(block: bytearray, width: int) -> list[pa.Array]:
    table = csv.read_csv(
        pa.py_buffer(block),
        csv.ReadOptions(use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(map(str, range(width)), pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return [column.combine_chunks() for column in table.columns]
