"""Carrying a YAML file's comments over to the text that replaces it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import yaml

from tasks.documents.errors import Path
from tasks.workspace_file.folder.pairing import Pairing
from tasks.workspace_file.reader import line_of, read_yaml

LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
BLOCK_HEADER = re.compile(r"[|>][-+0-9]*")


def with_comments(old_text: str, new_text: str, pairing: Pairing) -> str:
    """Keep each comment with the entry that it stands above or beside. It goes only when that entry goes."""
    document, lines = read_yaml(new_text), new_text.split("\n")
    starts: dict[int, Path] = {}
    for line, path in _entries(pairing.old, ()):
        starts.setdefault(line, path)
    above, beside = defaultdict[int, list[str]](list), defaultdict[int, str](str)
    waiting, path, is_first = list[str](), (), True
    for line, (has_content, comment) in enumerate(_comments(old_text), 1):
        if not has_content:
            waiting += [comment] * bool(comment)
            continue
        path = starts.get(line, path)
        if is_first:
            above[1], waiting, is_first = waiting, [], False
        if (waiting or comment) and (found := _counterpart(pairing, path)) is not None:
            above[line_of(document, found)] += waiting
            beside[line_of(document, found)] += f"  {comment}" * bool(comment)
        waiting = []
    above[len(lines)] += waiting
    return "\n".join(
        "".join(f"{text[: len(text) - len(text.lstrip(' '))]}{comment}\n" for comment in above[line])
        + text
        + beside[line]
        for line, text in enumerate(lines, 1)
    )


def _counterpart(pairing: Pairing, path: Path) -> Path | None:
    found = pairing.new_path(path)
    # An export leaves out a key that has its default value.
    return pairing.new_path(path[:-1]) if found is None and isinstance(path[-1], str) else found


def _entries(value: Any, path: Path) -> Iterator[tuple[int, Path]]:
    if hasattr(value, "lines"):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield value.lines[step], (*path, step)
            yield from _entries(inner, (*path, step))


def _comments(text: str) -> Iterator[tuple[bool, str]]:
    """Yield for each line whether it has content, and its comment. A # inside a text is not a comment."""
    lines, ends = LINE_BREAK.split(text), dict[int, int]()
    tokens: Iterator[Any] = yaml.scan(text, yaml.CBaseLoader)
    for token in tokens:
        start, end = token.start_mark, token.end_mark
        if start.index == end.index or isinstance(token, yaml.DocumentStartToken | yaml.DirectiveToken):
            continue
        ends.update({line: len(lines[line]) for line in range(start.line, min(end.line, len(lines)))})
        if end.column:
            ends[end.line] = end.column
        if getattr(token, "style", "") in ("|", ">") and (
            header := BLOCK_HEADER.match(lines[start.line], start.column)
        ):
            ends[start.line] = header.end()
            # The token ends after the indentation of the line that follows the text.
            if end.line < len(lines) and not lines[end.line][: end.column].strip():
                ends.pop(end.line, None)
    for number, line in enumerate(lines):
        _, sign, comment = line[ends.get(number, 0) :].partition("#")
        yield number in ends, (sign + comment).rstrip()
