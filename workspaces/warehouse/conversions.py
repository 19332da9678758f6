"""The one rule by which a value goes into a column: it keeps its meaning, or it is refused.

Dates in text must be ISO 8601, a time with an offset is converted to the workspace's zone, and only the numbers 0 and 1
are booleans. Except in a key, a number may be rounded to its column's scale and a time truncated to its day.
The checks are in conversions.sql.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from workspaces.warehouse.names import literal, sql_type

CHECKS = {
    "date": "local_time",
    "timestamp": "local_time",
    "timestamptz": "instant",
    "numeric": "number",
    "boolean": "truth",
}
"""The SQL function that checks each column type. For other types, PostgreSQL's cast already follows the rule."""

DAY, TIME = r"\d{4}-\d\d-\d\d", r"[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
PLAIN_TEXT = {
    "date": DAY,
    "timestamp": rf"{DAY}(?:{TIME})?",
    "timestamptz": rf"{DAY}(?:{TIME}(?:Z|[-+]\d\d(?::\d\d)?)?)?",
    "numeric": r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?",
    "boolean": "true|false|[tf01]",
}
"""Patterns for the common formats that pass each check, and that PostgreSQL parses as the rule requires."""


def scale_of(column_type: str) -> int | None:
    """Return the number of decimal places that the type rounds to, or None if it does not round."""
    sized = re.fullmatch(r"numeric\(\d+,(\d+)\)", column_type)
    return int(sized[1]) if sized else 0 if column_type in ("integer", "bigint") else None


@lru_cache(maxsize=4096)
def conversion(column: str, column_type: str, is_key: bool = False) -> tuple[str, str]:
    """Return the SQL to put before and after a value of any type to convert it for the column."""
    name, scale = literal(column), scale_of(column_type)
    check = CHECKS.get(column_type.partition("(")[0])
    calls = [(check, name)] if check else []
    if is_key and scale is not None:
        calls = [("number", name), ("unrounded", f"{name}, {scale}")]
    elif is_key and column_type == "date":
        calls.append(("whole_day", name))
    before = "".join(f"tierflow.{function}(" for function, _ in reversed(calls))
    return before, "".join(f", {arguments})" for _, arguments in calls) + f"::{sql_type(column_type)}"


def converting(value: str, column: str, column_type: str, is_key: bool = False) -> str:
    before, after = conversion(column, column_type, is_key)
    return f"{before}{value}{after}"


def needs_no_conversion(rows: bytes, columns: Sequence[tuple[str, bool]]) -> bool:
    """Return whether rows in COPY's text format can be inserted unchanged. Each column is (type, is_key)."""
    cells = [_plain_text(*column) for column in columns]
    if not any(cells):
        return True
    line = r"\t".join(rf"(?:{cell}|\\N)" if cell else r"[^\t\n]*+" for cell in cells)
    return bool(re.fullmatch(rf"(?:{line}\n)*+".encode(), rows))


def _plain_text(column_type: str, is_key: bool) -> str | None:
    if is_key and (scale := scale_of(column_type)) is not None:
        return rf"-?\d+(?:\.\d{{1,{scale}}})?" if scale else r"-?\d+"
    return PLAIN_TEXT.get(column_type.partition("(")[0])
