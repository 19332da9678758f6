"""Reading a query's result from PostgreSQL with COPY."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from psycopg.postgres import types

from workspaces.files.options import MEGABYTE
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.queries import describe

# A final semicolon and the comments after it. Quotes are excluded, because one could end a string.
TRAILING_SEMICOLON = re.compile(r""";(?:[\s;]|--[^\n'"$]*+|/\*[^'"$*]*+\*/)*+\Z""")


class QueryDescription(NamedTuple):
    query: str
    """The query in parentheses, for use inside another statement."""
    names: list[str]
    types: list[str]
    """The columns' types. A type that is not built into PostgreSQL is reported as text."""


def is_number(column_type: str) -> bool:
    return bool(re.fullmatch(r"int\d|float\d|numeric(\(.*\))?", column_type))


def describe_query(connection: Connection, query: str) -> QueryDescription:
    """Return the query's columns. Parsing it alone proves that it is one statement, safe to put in parentheses."""
    ending = TRAILING_SEMICOLON.search(query, len(query) - 2000)
    cut = query[: ending.start()] if ending else query
    result = describe(connection, query)
    fields = range(result.nfields)
    names = [(result.fname(field) or b"").decode() for field in fields]
    return QueryDescription(
        f"({cut}\n)", names, [_type_name(result.ftype(field), result.fmod(field)) for field in fields]
    )


def _type_name(oid: int, modifier: int) -> str:
    info = types.get(oid)
    if not info or info.name in ("record", "char", '"char"', "bit", "varbit") or info.name.startswith("reg"):
        return "text"
    is_array = oid == info.array_oid
    if info.name == "numeric" and modifier >= 0 and not is_array:
        precision, scale = divmod(modifier - 4, 1 << 16)
        return f"numeric({precision},{scale})" if scale <= precision else "numeric"
    return info.name + "[]" * is_array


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
