"""Reading YAML into texts, lists and mappings with line numbers.

The reader uses the parser's events. The library's own loaders reinterpret texts, accept a repeated key, and crash
the process on deep nesting.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from yaml.reader import ReaderError

from tasks.documents.errors import Path
from tasks.schema.yaml_text import PlainNull
from tasks.workspace_file.errors import WorkspaceFileError, syntax_error
from workspaces.errors import Refusal

MAX_BYTES = 64 * 2**20
MAX_NODES = 3_000_000
MAX_DEPTH = 32
PLAIN_NULLS = frozenset({"null", "Null", "NULL", "~"})
STANDARD_TAGS = {None, "!", *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "seq", "map"))}


class Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


@dataclass(frozen=True, slots=True)
class Anchored:
    value: Any
    nodes: int
    characters: int
    height: int


@dataclass(slots=True)
class Budget:
    """How much has been read, with aliases written out. The files of a folder share one."""

    nodes: int = 0
    characters: int = 0


def read_yaml(text: str | bytes, budget: Budget | None = None) -> Any:
    source = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    if len(source) > MAX_BYTES:
        raise Refusal(f"The file is larger than {MAX_BYTES >> 20} MiB. Split it: a file may name only some DTPs.")
    try:
        return Reader(yaml.parse(source, yaml.CBaseLoader), budget or Budget()).document()
    except (yaml.MarkedYAMLError, ReaderError) as error:
        raise syntax_error(error, source) from None


def line_of(document: Any, path: Path) -> int:
    """Return the line of the deepest element on the path that exists in the file."""
    line = 1
    for step in path:
        try:
            line, document = document.lines[step], document[step]
        except (AttributeError, LookupError, TypeError):
            break
    return line


class Reader:
    def __init__(self, events: Iterator[Any], budget: Budget) -> None:
        self.events, self.used = events, budget
        self.anchors: dict[str, Anchored] = {}
        self.deepest = 0

    def document(self) -> Any:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent) and (value := self.value(next(self.events), 1)) != "":
                documents.append(value)
                if len(documents) > 1:
                    raise WorkspaceFileError(
                        line(event), "A second YAML document begins here. A file contains one workspace."
                    )
        return documents[0] if documents else ""

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.aliased(event, depth)
        if event.tag not in STANDARD_TAGS:
            raise WorkspaceFileError(
                line(event), "YAML tags are not supported. Put quotes around a text that starts with !."
            )
        if event.anchor is None:
            return self.content(event, depth)
        nodes, characters, deepest, self.deepest = self.used.nodes, self.used.characters, self.deepest, depth
        value = self.content(event, depth)
        size = (self.used.nodes - nodes, self.used.characters - characters, self.deepest - depth)
        self.anchors[event.anchor], self.deepest = Anchored(value, *size), max(deepest, self.deepest)
        return value

    def content(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self.count(event, 1, len(event.value), depth)
            return PlainNull(event.value) if event.value in PLAIN_NULLS and not event.style else event.value
        self.count(event, 1, 0, depth)
        return self.mapping(depth + 1) if isinstance(event, yaml.MappingStartEvent) else self.sequence(depth + 1)

    def aliased(self, event: Any, depth: int) -> Any:
        if not (anchored := self.anchors.get(event.anchor)):
            problem = (
                "This alias names no anchor that is complete above it. Put quotes around a text that starts with *."
            )
            raise WorkspaceFileError(line(event), problem)
        self.count(event, anchored.nodes, anchored.characters, depth + anchored.height)
        return anchored.value

    def count(self, event: Any, nodes: int, characters: int, depth: int) -> None:
        self.used.nodes += nodes
        self.used.characters += characters
        if depth > self.deepest:
            self.deepest = depth
        if depth > MAX_DEPTH:
            raise WorkspaceFileError(
                line(event), f"The file is nested deeper than {MAX_DEPTH} levels. Check its brackets."
            )
        if self.used.nodes > MAX_NODES or self.used.characters > MAX_BYTES:
            limits = f"{MAX_NODES:,} keys and values, and {MAX_BYTES >> 20} MiB"
            raise WorkspaceFileError(
                line(event), f"With its aliases written out, the file is too large. The limits are {limits}."
            )

    def sequence(self, depth: int) -> Sequence:
        items = Sequence()
        items.lines = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.lines.append(line(event))
            items.append(self.value(event, depth))
        return items

    def mapping(self, depth: int) -> Mapping:
        entries, merged = Mapping(), []
        entries.lines = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, following = self.value(event, depth), next(self.events)
            value = self.value(following, depth)
            has_no_colon = following.start_mark.index == event.end_mark.index
            if has_no_colon and next(reversed(entries.values()), ""):
                problem = "Inside {…} a comma ends a text, and here no key follows it."
                raise WorkspaceFileError(
                    line(event), f'{problem} Put quotes around a text with a comma, as in "numeric(12,2)".'
                )
            check_key(entries, key, line(event))
            entries.lines[key] = line(event)
            if key == "<<" and not getattr(event, "style", None):
                merged = value if isinstance(value, list) else [value]
            else:
                entries[key] = value
        for other in merged:
            merge(entries, other)
        return entries


def check_key(entries: Mapping, key: Any, at: int) -> None:
    if not isinstance(key, str):
        raise WorkspaceFileError(at, "A key must be a text. Put quotes around a text that contains { or [.")
    if key in entries.lines:
        raise WorkspaceFileError(at, f"The key {key[:80]} already appears on line {entries.lines[key]}. Remove one.")


def merge(entries: Mapping, other: Any) -> None:
    if not isinstance(other, Mapping):
        raise WorkspaceFileError(entries.lines["<<"], "<< takes a mapping, or a list of mappings.")
    for key in (key for key in other if key not in entries):
        entries[key], entries.lines[key] = other[key], other.lines[key]


def line(event: Any) -> int:
    return int(event.start_mark.line) + 1
