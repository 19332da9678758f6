"""The Arrow type of each column type, and casts to it that change no value.

A cast returns None where it cannot promise that. Such values travel as text, under the usual rules and errors.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

MAX_DIGITS = 38
ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
USUAL_TIMES = datetime(1000, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def arrow_type(column_type: str) -> pa.DataType | None:
    """Return None for JSON, and for numbers whose scale is not fixed or that have too many digits."""
    sized = re.fullmatch(r"numeric\((\d+),(\d+)\)", column_type)
    if sized and int(sized[1]) <= MAX_DIGITS:
        return pa.decimal128(int(sized[1]), int(sized[2]))
    return ARROW_TYPES.get(column_type)


def from_stored(values: pa.Array, column_type: str) -> pa.Array | None:
    """Cast values that a file stores with a type."""
    wanted = arrow_type(column_type)
    with suppress(pa.ArrowException):
        if types.is_integer(values.type) and column_type in ("integer", "bigint"):
            return values.cast(wanted)
        if types.is_integer(values.type) and column_type.startswith("numeric"):
            values = values.cast(pa.decimal128(20, 0))
        if types.is_decimal(values.type) and values.type.scale >= 0 and column_type.startswith("numeric"):
            if column_type == "numeric":
                wanted = pa.decimal128(MAX_DIGITS, values.type.scale)
            return values.cast(wanted) if wanted else None
        if types.is_timestamp(values.type):
            values = values.cast(pa.timestamp("us", values.type.tz and "UTC"))
        if values.type == wanted and _has_usual_years(values):
            return values
    return None


def from_text(texts: pa.Array, column_type: str) -> pa.Array | None:
    """Cast texts that a Column has converted, and so has checked. JSON stays text."""
    if column_type == "jsonb":
        return texts
    wanted = arrow_type(column_type)
    if column_type == "numeric" and (scale := _common_scale(texts)) is not None:
        wanted = pa.decimal128(MAX_DIGITS, scale)
    with suppress(pa.ArrowException):
        if wanted and _has_usual_years(values := texts.cast(wanted)):
            return values
    return None


def _common_scale(texts: pa.Array) -> int | None:
    """Return the number of decimal places, if all texts have the same. Plain numeric keeps each value's own."""
    scale = len((pc.first(texts).as_py() or "").partition(".")[2])
    pattern = r"^-?\d{1,20}" + (rf"\.\d{{{scale}}}$" if scale else "$")
    return scale if scale <= MAX_DIGITS - 20 and not pc.match_substring_regex(texts, pattern).false_count else None


def _has_usual_years(values: pa.Array) -> bool:
    if not (types.is_date(values.type) or types.is_timestamp(values.type)):
        return True
    found = pc.min_max(values)
    first, last = (pa.scalar(limit, values.type).value for limit in USUAL_TIMES)
    return not found["min"].is_valid or bool(first <= found["min"].value and found["max"].value <= last)
