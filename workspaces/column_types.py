"""The types that a dataset's column can have, and their other spellings."""

import re

COLUMN_TYPES = (
    "text",
    "integer",
    "bigint",
    "numeric",
    "double",
    "boolean",
    "date",
    "timestamp",
    "timestamptz",
    "jsonb",
)
SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
MAX_COLUMNS = 1000
SPELLINGS = {
    "text": r"string|(n?varchar2?|n?char|bpchar|character(varying)?)(\(([0-9]+|max)\))?",
    "integer": r"int[24]?|smallint|tinyint",
    "bigint": r"int8|int64|long",
    "numeric": r"dec(imal)?|number",
    "double": r"float(4|8|64)?|real|doubleprecision",
    "boolean": r"bool",
    "timestamp": r"datetime2?|timestamp(\([0-9]\))?(withouttimezone)?|timestamp_ntz",
    "timestamptz": r"timestamptz\([0-9]\)|timestamp(\([0-9]\))?withtimezone",
    "jsonb": r"json",
}
"""Patterns without spaces. Each type holds every value of the types that it stands for."""
SIZED_NUMBER = re.compile(r"(?:numeric|dec|decimal|number)\(([1-9][0-9]{0,2})(?:,([0-9]{1,3}))?\)")


def column_type_of(written: str) -> str | None:
    """Return the column type that a spelling stands for, or None if there is none."""
    name = "".join(written.lower().split())
    if name in COLUMN_TYPES:
        return name
    if sized := SIZED_NUMBER.fullmatch(name):
        digits, scale = int(sized[1]), int(sized[2] or 0)
        return f"numeric({digits},{scale})" if scale <= digits else None
    return next((kind for kind, pattern in SPELLINGS.items() if re.fullmatch(pattern, name)), None)
