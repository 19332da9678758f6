"""From a driver's values to PostgreSQL's text for them."""

import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID


class Inexact(Exception):
    """A value cannot arrive exactly. The message completes a sentence about its column."""


class Column(NamedTuple):
    name: str
    type: str
    to_text: Callable[[Any], str] = str


def as_bytea(value: bytes) -> str:
    return rf"\x{value.hex()}"


def _as_interval(value: timedelta) -> str:
    return f"{value // timedelta(microseconds=1)} microseconds"


def _as_json(value: object) -> str:
    def refuse(inner: object) -> None:
        raise Inexact(f"has a nested value of the type {type(inner).__name__}. Cast it to text in the query.")

    return json.dumps(value, default=refuse, ensure_ascii=False)


# A subclass comes before its base. Whole numbers are numeric, because a later one may be of any size.
_TYPES: list[tuple[type | tuple[type, ...], str, Callable[[Any], str]]] = [
    (str, "text", str),
    (bool, "boolean", str),
    (int, "numeric", str),
    (Decimal, "numeric", "{:f}".format),
    (float, "double", str),
    (datetime, "timestamp", str),
    (date, "date", str),
    (time, "time", str),
    (timedelta, "interval", _as_interval),
    ((bytes, bytearray, memoryview), "bytea", as_bytea),
    (UUID, "text", str),
    ((dict, list), "text", _as_json),
]


def _typed(value: object) -> tuple[str, str]:
    """Return the value's type in PostgreSQL, and its text."""
    for classes, name, to_text in _TYPES:
        if isinstance(value, classes):
            if getattr(value, "nanosecond", 0):
                raise Inexact("has a time with more than six decimal places. Round it in the query.")
            return name + ("tz" if getattr(value, "tzinfo", None) else ""), to_text(value)
    raise Inexact(f"has a value of the type {type(value).__name__}, which Tierflow cannot read. Cast it in the query.")


def column_like(name: str, sample: object) -> Column:
    """Return a column for values of the sample's type. Without a sample it is text, which can hold any value."""
    try:
        expected = "text" if sample is None else _typed(sample)[0]
    except Inexact:
        expected = "text"  # Its first row is refused.

    def to_text(value: object) -> str:
        found, text = _typed(value)
        if expected not in (found, "text") and (expected, found) != ("numeric", "double"):
            raise Inexact(f"has values of two types, {expected} and {found}. Cast it to one of them in the query.")
        return text

    return Column(name, expected, to_text)
