"""Reading a query's result from PostgreSQL with COPY."""

import re
from collections.abc import Iterator
from itertools import count

from workspaces.files.options import MEGABYTE
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.queries import describe
from workspaces.warehouse.wrapping import QueryDescription as QueryDescription
from workspaces.warehouse.wrapping import description_of


def is_number(column_type: str) -> bool:
    return bool(re.fullmatch(r"int\d|float\d|numeric(\(.*\))?", column_type))


def describe_query(connection: Connection, query: str) -> QueryDescription:
    return description_of(query, describe(connection, query))


def with_unique_names(described: QueryDescription) -> QueryDescription:
    """Number repeated column names, as in id and id_2. Other programs cannot read a file that repeats one."""
    names: dict[str, None] = {}
    given = set(described.names)
    for name in described.names:
        numbered = (f"{name}_{number}" for number in count(2))
        names[next(each for each in numbered if each not in names and each not in given) if name in names else name] = (
            None
        )
    return described._replace(names=list(names))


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
