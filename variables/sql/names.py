"""Writes SQL identifiers."""

import re

from variables.sql.lexer import fold
from workspaces.warehouse.names import RESERVED_WORDS, quoted

_PLAIN_NAME = re.compile(r"[^\W0-9][\w$]*")


def as_name(word: str) -> str:
    """Return a word as an identifier, quoted only if it is a keyword or not a valid unquoted name."""
    return word if _PLAIN_NAME.fullmatch(word) and fold(word) not in RESERVED_WORDS else quoted(fold(word))
