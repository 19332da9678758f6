"""Putting a query inside another one, so that PostgreSQL does not send values that are too large to hold in memory."""

import re
from typing import NamedTuple

from psycopg.postgres import types
from psycopg.pq.abc import PGresult

MAX_ROW_BYTES = 32_000_000
MAX_NUMERIC_BYTES = 150_000
ROW_TOO_LARGE = "tierflow: row too large"
SHORT_TYPES = re.compile(r"bool|int\d|float\d|date|time(stamp)?(tz)?|interval|uuid|numeric\(.*\)")
NOT_A_QUERY = re.compile(r"(?:\s|--[^\n\r]*+|/\*.*?\*/)*+(?:explain|show|insert|update|delete|merge)\b", re.I | re.S)
TOKEN = re.compile(
    r"""e'(?:[^'\\]|\\.|'')*+'|'[^']*+'|"[^"]*+"|(\$(?:[^\W\d]\w*+)?\$).*?\1|\w[\w$]*+|--[^\n\r]*+|/\*|;""", re.I | re.S
)
COMMENT_MARK = re.compile(r"/\*|\*/")


class QueryDescription(NamedTuple):
    query: str
    """The query in parentheses, for use inside another statement."""
    names: list[str]
    types: list[str]
    """The columns' types. A type that is not built into PostgreSQL is reported as text."""


def description_of(query: str, result: PGresult) -> QueryDescription:
    """Describe a query that PostgreSQL has parsed alone. That proves that it is safe to put in parentheses."""
    fields = range(result.nfields)
    names = [(result.fname(field) or b"").decode() for field in fields]
    kinds = [_type_name(result.ftype(field), result.fmod(field)) for field in fields]
    return QueryDescription(f"({_without_semicolons(query)}\n)", names, kinds)


def can_be_wrapped(statement: str) -> bool:
    return not NOT_A_QUERY.match(statement)


def with_short_values(described: QueryDescription, length: int) -> str:
    """Return a query for the same rows, with each value cut to `length` characters."""
    values = (
        f"c{index}" if SHORT_TYPES.fullmatch(kind) else f"substr({_text(index, kind)}, 1, {length})"
        for index, kind in enumerate(described.types)
    )
    return f"select {', '.join(values)} from {_numbered(described)}"


def without_large_rows(described: QueryDescription) -> str:
    """Return a query for the same rows. At a row over MAX_ROW_BYTES it fails with an error that has ROW_TOO_LARGE."""
    # Measuring a number takes as long as sending it, so it is done only where numbers could reach the limit.
    has_few_numbers = described.types.count("numeric") * MAX_NUMERIC_BYTES < MAX_ROW_BYTES
    sizes = [
        f"coalesce(octet_length({_text(index, kind)}), 0)::bigint"
        for index, kind in enumerate(described.types)
        if not SHORT_TYPES.fullmatch(kind) and not (kind == "numeric" and has_few_numbers)
    ]
    # A failing cast is how plain SQL raises an error.
    check = f"(case when {' + '.join(sizes) or 0} > {MAX_ROW_BYTES} then '{ROW_TOO_LARGE}' else 'true' end)::boolean"
    return f"select * from {_numbered(described)} where {check}"


def _numbered(described: QueryDescription) -> str:
    # The offset makes PostgreSQL compute each value once, and keeps the outer condition out of the query.
    columns = ", ".join(f"c{index}" for index in range(len(described.types)))
    return f"(select * from {described.query} q({columns}) offset 0) q"


def _text(index: int, kind: str) -> str:
    """Return SQL for the text that PostgreSQL would send. For some types, such as char(n), a cast gives another."""
    if kind in ("text", "varchar"):
        return f"c{index}::text"
    return f"case when num_nulls(c{index}) = 0 then concat(c{index}) end"


def _without_semicolons(statement: str) -> str:
    """Replace the semicolons around one statement with spaces. Those in strings, names and comments stay."""
    if ";" not in statement:
        return statement
    characters, position, depth = list(statement), 0, 0
    while token := (COMMENT_MARK if depth else TOKEN).search(statement, position):
        position = token.end()
        depth += {"/*": 1, "*/": -1}.get(token[0], 0)
        if token[0] == ";":
            characters[token.start()] = " "
    return "".join(characters)


def _type_name(oid: int, modifier: int) -> str:
    info = types.get(oid)
    if not info or info.name in ("record", "char", '"char"', "bit", "varbit") or info.name.startswith("reg"):
        return "text"
    is_array = oid == info.array_oid
    if info.name == "numeric" and modifier >= 0 and not is_array:
        precision, scale = divmod(modifier - 4, 1 << 16)
        return f"numeric({precision},{scale})" if scale <= precision else "numeric"
    return info.name + "[]" * is_array
