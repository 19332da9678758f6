"""The names and types under which a loading reads an upload's columns."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from workspaces.datasets.matching import find_column
from workspaces.files.options import ReadOptions
from workspaces.files.parsing.header_names import match_names, plain_names, recorded_names
from workspaces.files.readers.opening import open_source
from workspaces.files.storage import on_disk
from workspaces.models import UploadVersion
from workspaces.warehouse.names import RESERVED_WORDS

COLUMN_REFERENCE = re.compile(
    r'[\s(]*(?:cast\s*\(\s*)?(?:source\.)?(?:"(?P<quoted>(?:[^"]|"")+)"|(?P<plain>[^\W\d][\w$]*))[\s)]*'
    r"(?:(?:::|(?<=\s)as\s)\s*(?P<cast>date|timestamp|timestamptz)[\s)]*)?",
    re.IGNORECASE,
)


class FileColumn(NamedTuple):
    position: int
    type: str


class Layout(NamedTuple):
    visible: dict[str, FileColumn]
    """The columns that the loading's filter and expressions can use, by name."""
    mapped: dict[str, FileColumn]
    """The columns that are read a second time as their target's type, by key of the mapping."""


def headers_of(version: UploadVersion) -> dict[str, tuple[int, str]]:
    """Return each column's position and header in the file, by name."""
    if not version.headers:
        # Version 0.1 did not record them.
        with on_disk(version.file) as path:
            header = open_source(path, version.file.name, ReadOptions(**version.options)).header
        names = recorded_names(header, version.columns)
        version.headers = {name: (index, header[index]) for index, name in enumerate(names) if name in version.columns}
        version.save(update_fields=["headers"])
    return dict(version.headers)


def upload_columns(version: UploadVersion, target: Mapping[str, str], mapping: Mapping[str, str]) -> Layout:
    """Name and type the upload's columns for a loading.

    A header that matches a target's column takes its name and, unless either is mapped otherwise, its type.
    """
    headers = headers_of(version)
    names = loading_names(list(headers), [header for _, header in headers.values()], target)
    columns = (FileColumn(position, version.columns[name]) for name, (position, _) in headers.items())
    return layout_of(dict(zip(names, columns, strict=True)), target, mapping)


def loading_names(names: Sequence[str], headers: Sequence[str], target: Mapping[str, str]) -> list[str]:
    """Return each column's own name, or that of the target's column that its header matches."""
    matched = match_names(headers, target)
    others = iter(plain_names([name for index, name in enumerate(names) if index not in matched], matched.values()))
    return [matched.get(index) or next(others) for index in range(len(names))]


def layout_of(stored: Mapping[str, FileColumn], target: Mapping[str, str], mapping: Mapping[str, str]) -> Layout:
    direct = {
        key: (name, column)
        for key, expression in mapping.items()
        if (column := find_column(key, target)) and (name := _referred_column(expression, stored, target[column]))
    }
    crossed = {each for name, column in direct.values() if name != column for each in (name, column)}
    crossed -= {name for name, column in direct.values() if name == column}
    visible = {
        name: column._replace(type=target[name]) if name in target and name not in crossed else column
        for name, column in stored.items()
    }
    mapped = {
        key: visible[name]._replace(type=target[column])
        for key, (name, column) in direct.items()
        if visible[name].type != target[column]
    }
    return Layout(visible, mapped)


def _referred_column(expression: str, columns: Mapping[str, FileColumn], target_type: str) -> str | None:
    """Return the column if the expression is only that column, or a cast of its text to the target's date type."""
    if not (found := COLUMN_REFERENCE.fullmatch(expression)) or (found["plain"] or "").lower() in RESERVED_WORDS:
        return None
    name = found["quoted"].replace('""', '"') if found["quoted"] else found["plain"].lower()
    if name not in columns or (found["cast"] and (columns[name].type, found["cast"].lower()) != ("text", target_type)):
        return None
    return name
