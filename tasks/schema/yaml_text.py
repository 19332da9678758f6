"""Writing documents as readable YAML that preserves every text exactly.

The library's emitter writes code with a tab or a trailing space as one escaped line, which nobody can compare.
"""

import re
from collections.abc import Iterator
from typing import Any

from tasks.operations.registry import KINDS
from workspaces.spec import Text

CODE_KEYS = {"query", "for_each"} | {
    key for key, kind in KINDS.items() if kind.body_type is Text and kind.code_form != "expression"
}
MAX_INLINE = 90
ROW_KEYS = {"given", "expect", "rows"}
"""The keys of a test under which each row is written on one line."""
MAX_ROW = 300
# Safe inside {…} and […] too.
PLAIN = re.compile(r"(?:[\w$(./]|-(?=\w))[\w $()./+*=<>'%;-]*(?<! )")
PLAIN_ALONE = re.compile(r"""[\w$(](?!.*(?:: | #))[ -~\w]*(?<![ :])""")
# Other programs would read these as something other than text.
KEYWORDS = frozenset({"null", "true", "false", "yes", "no", "on", "off"})
ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", '"': '\\"', "\\": "\\\\"}


class PlainNull(str):
    """The word null, written without quotes. It is a text like any other, except in the rows of a test."""

    __slots__ = ()


def as_yaml(document: dict[str, Any]) -> str:
    return "".join(f"{line}\n" for line in mapping_lines(document, ""))


def mapping_lines(mapping: dict[str, Any], indent: str, has_rows: bool = False) -> Iterator[str]:
    for key, value in mapping.items():
        start = f"{indent}{scalar(key)}:"
        if len(start) > 1000:
            # YAML allows a longer key only after a question mark.
            yield f"{indent}? {scalar(key)}"
            start = f"{indent}:"
        if isinstance(value, str):
            yield from text_lines(start, value, indent + "  ")
        elif line := inline(value):
            yield f"{start} {line}"
        else:
            yield start
            nested = mapping_lines if isinstance(value, dict) else list_lines
            yield from nested(value, indent + "  ", has_rows or key in ROW_KEYS)


def list_lines(items: Any, indent: str, has_rows: bool = False) -> Iterator[str]:
    for item in items:
        if has_rows and (line := inline(item, MAX_ROW)):
            yield f"{indent}- {line}"
        elif isinstance(item, dict) and item:
            lines = mapping_lines(item, indent + "  ")
            yield f"{indent}- {next(lines).lstrip(' ')}"
            yield from lines
        else:
            yield f"{indent}- {inline(item) or scalar(item)}"


def text_lines(start: str, text: str, indent: str) -> Iterator[str]:
    if PLAIN_ALONE.fullmatch(text) and text.lower() not in KEYWORDS:
        yield f"{start} {text}"
    elif ("\n" in text or start.strip(" :") in CODE_KEYS) and fits_a_block(text):
        width = "2" if text[0] in " \t\n" else ""
        ending = "-" if not text.endswith("\n") else "+" if text.endswith("\n\n") else ""
        yield f"{start} |{width}{ending}"
        yield from (indent + line if line else "" for line in text.removesuffix("\n").split("\n"))
    else:
        yield f"{start} {scalar(text)}"


def fits_a_block(text: str) -> bool:
    return bool(text.strip()) and text.replace("\n", "").replace("\t", "").isprintable()


def inline(value: Any, width: int = MAX_INLINE) -> str | None:
    """Return the value as one line, or None if it is long or nested."""
    if not isinstance(value, dict | list):
        return scalar(value)
    items = value.values() if isinstance(value, dict) else value
    if any(isinstance(item, dict | list) or "\n" in str(item) for item in items):
        return None
    if isinstance(value, list):
        line = f"[{', '.join(map(scalar, value))}]"
    else:
        line = "{" + ", ".join(f"{scalar(key)}: {scalar(item)}" for key, item in value.items()) + "}"
    return line if len(line) <= width else None


def scalar(value: str | int | bool | None) -> str:
    if value is None:
        return "null"
    if not isinstance(value, str):
        return str(value).lower()
    if PLAIN.fullmatch(value) and value.lower() not in KEYWORDS and not value.startswith("..."):
        return value
    return '"' + "".join(ESCAPES.get(char) or (char if char.isprintable() else escape(char)) for char in value) + '"'


def escape(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"
