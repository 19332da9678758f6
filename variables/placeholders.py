"""Placeholders in code, and the values that take their place. Shared by SQL, Python and Shell."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from workspaces.errors import Refusal

NAME = re.compile(r"[A-Za-z0-9_]{1,32}")
NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_PLACEHOLDER = re.compile(rf"\$\{{({NAME.pattern})\}}|%%({NAME.pattern})%%")

InsertAs = Literal["name", "list", "sql"]


class ValueRefused(Refusal):
    """A value cannot be delivered exactly, as data, at the position of its placeholder."""


@dataclass(frozen=True)
class Value:
    """A parameter's value. While a run is planned, `text` is None for a value that is not known yet."""

    text: str | None
    insert_as: InsertAs | None = None
    secret: bool = False


@dataclass(frozen=True)
class Placeholder:
    """One `${name}` or `%%name%%`, which is `code[start:end]`."""

    name: str
    start: int
    end: int


class Edit(NamedTuple):
    """A replacement of the characters `[start:end]` with `text`."""

    start: int
    end: int
    text: str


def apply_edits(source: str, edits: Iterable[tuple[int, int, str]], start: int = 0, end: int | None = None) -> str:
    """Return `source[start:end]` with the edits applied. They must be inside that range and must not overlap."""
    segments = []
    for edit_start, edit_end, text in sorted(edits):
        segments += [source[start:edit_start], text]
        start = edit_end
    return "".join([*segments, source[start:end]])


def may_contain_placeholder(code: str) -> bool:
    """Return whether the code may contain a placeholder. This quick test lets most code skip the analysis."""
    return "${" in code or "%%" in code


def scan(code: str, listed: Container[str] = ()) -> Iterator[Placeholder]:
    """Yield every `${name}`, and every `%%name%%` whose name is listed. The caller must exclude comments."""
    offset = 0
    while match := _PLACEHOLDER.search(code, offset):
        if match[1] or match[2] in listed:
            yield Placeholder(match[1] or match[2], *match.span())
            offset = match.end()
        else:
            # Its closing %% may open a listed name.
            offset = match.start() + 1


def names_of(placeholders: Iterable[Placeholder]) -> list[str]:
    """Return the distinct names of the placeholders, in order of first use."""
    return list(dict.fromkeys(found.name for found in placeholders))


def line_and_column(text: str, offset: int) -> tuple[int, int]:
    """Return the line and column of an offset, both counted from 1."""
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def position(text: str, offset: int) -> str:
    """Return an offset's position as text for an error message."""
    line, column = line_and_column(text, offset)
    return f"line {line}, column {column}"
