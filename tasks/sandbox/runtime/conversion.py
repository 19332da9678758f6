"""Conversion between PostgreSQL's text format and Python values."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

JSON_KINDS = ("json", "jsonb")
_PLAIN_READERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), int),
    **dict.fromkeys(("float4", "float8"), float),
    "bool": "t".__eq__,
    "bytea": lambda text: bytes.fromhex(text[2:]),
}
_CALENDAR_CLASSES = {
    "date": "date",
    "time": "time",
    "timetz": "time",
    "timestamp": "datetime",
    "timestamptz": "datetime",
}


class Array(list[object]):
    """A list that came from a PostgreSQL array, and is written as one. Any other list is written as JSON."""


class JsonString(str):
    """A str that was a JSON string. Any other str is written to a jsonb column as the text of a JSON document."""

    __slots__ = ()


class JsonRow(dict[str, object]):
    """A row that remembers which of its None values are JSON's null, and not SQL's NULL."""

    json_nulls: frozenset[str] = frozenset()


def column_reader(kind: str) -> Callable[[Sequence[Any]], Sequence[object]]:
    read = _reader(kind)

    def read_column(texts: Sequence[Any]) -> Sequence[object]:
        try:
            return [None if text is None else read(text) for text in texts]
        except ValueError:
            return [None if text is None else _or_text(read, text) for text in texts]

    return tuple if read is str else read_column


def _or_text(read: Callable[[str], object], text: str) -> object:
    """Convert a value, or keep its text if Python cannot represent it (infinite dates, 24:00, years before 1)."""
    try:
        return read(text)
    except ValueError:
        return text


def _reader(kind: str) -> Callable[[str], object]:
    if kind.startswith("_"):
        read_item = _reader(kind[1:])
        return lambda text: _read_array(text, read_item)
    if kind == "numeric":
        from decimal import Decimal

        return Decimal
    if kind in JSON_KINDS:
        import json

        decode = json.JSONDecoder(parse_float=_read_json_number).decode
        return lambda text: JsonString(value) if isinstance(value := decode(text), str) else value
    if kind in _CALENDAR_CLASSES:
        import datetime

        parse: Callable[[str], object] = getattr(datetime, _CALENDAR_CLASSES[kind]).fromisoformat
        return parse
    return _PLAIN_READERS.get(kind, str)


def _read_json_number(text: str) -> object:
    from decimal import Decimal

    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _read_array(text: str, read_item: Callable[[str], object]) -> object:
    import re

    levels = [Array()]
    for token in re.findall(r'(?s)"(?:[^"\\]|\\.)*"|[{}]|[^{},]+', text[text.index("{") :]):
        if token == "{":
            levels.append(Array())
        elif token == "}":
            levels[-2].append(levels.pop())
        elif token.startswith('"'):
            levels[-1].append(read_item(re.sub(r"(?s)\\(.)", r"\1", token[1:-1])))
        else:
            levels[-1].append(None if token == "NULL" else read_item(token))
    return levels[0][0]


class Writers(dict[type, "Callable[[Any], str]"]):
    """A cache of the function that converts each type's values to text."""

    def __missing__(self, kind: type) -> Callable[[Any], str]:
        self[kind] = next(_WRITERS[base.__name__] for base in kind.__mro__ if base.__name__ in _WRITERS)
        return self[kind]


def _write_array(items: Any) -> str:
    def item_text(item: object) -> str:
        if isinstance(item, Array | tuple):
            return _write_array(item)
        return "NULL" if item is None else '"' + text(item).replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "{" + ",".join(map(item_text, items)) + "}"


def _write_json(value: object) -> str:
    """Convert a value to JSON. The json module alone cannot write a Decimal as a number with all its digits."""
    import json

    if isinstance(value, dict):
        return "{" + ", ".join(f"{_write_json(text(key))}: {_write_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_write_json, value)) + "]"
    if type(value).__name__ == "Decimal":
        return text(value)
    return json.dumps(value, ensure_ascii=False, default=text)


def json_document(value: object) -> str:
    """Return the text for a jsonb column."""
    return value if isinstance(value, str) and not isinstance(value, JsonString) else _write_json(value)


def _write_other(value: object) -> str:
    if type(value).__str__ is object.__str__ and type(value).__repr__ is object.__repr__:
        raise TypeError(f"A value of type {type(value).__name__} has no text that could be stored.")
    return str(value)


# Types are listed by name, so that their modules need not be imported.
_WRITERS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("str", "int", "float", "date", "time"), str),
    **dict.fromkeys(("dict", "list"), _write_json),
    **dict.fromkeys(("Array", "tuple"), _write_array),
    **dict.fromkeys(("bytes", "bytearray", "memoryview"), lambda value: "\\x" + value.hex()),
    "bool": lambda value: "true" if value else "false",
    "Decimal": lambda value: f"{value:f}" if "E" in (short := str(value)) else short,
    "timedelta": lambda value: f"{value.days} days {value.seconds}.{value.microseconds:06} seconds",
    "object": _write_other,
}
_writers = Writers()


def text(value: object) -> str:
    return _writers[type(value)](value)
