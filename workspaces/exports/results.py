"""Reading a query's result from PostgreSQL with COPY."""

import re
from collections.abc import Iterator

from workspaces.files.options import MEGABYTE
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.queries import describe
from workspaces.warehouse.wrapping import QueryDescription as QueryDescription
from workspaces.warehouse.wrapping import description_of


def is_number(column_type: str) -> bool:
    return bool(re.fullmatch(r"int\d|float\d|numeric(\(.*\))?", column_type))


def describe_query(connection: Connection, query: str) -> QueryDescription:
    return description_of(query, describe(connection, query))


def copy_out(connection: Connection, query: str, options: str = "format text") -> Iterator[bytes]:
    """Yield the query's result in blocks of complete rows."""
    with connection.cursor() as cursor, cursor.copy(f"copy {query} to stdout ({options})".encode()) as copy:
        block = bytearray()
        while row := copy.read():
            block += row
            if len(block) >= MEGABYTE:
                yield bytes(block)
                block.clear()
        if block:
            yield bytes(block)
