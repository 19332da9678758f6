"""Writing names."""

import re

from variables.sql.lexer import fold
from workspaces.warehouse.names import RESERVED_WORDS, quoted

_PLAIN_NAME = re.compile(r"[^\W0-9][\w$]*")


def as_name(word: str) -> str:
    """An unquoted word, in quotes only where it would otherwise be a keyword or no name at all."""
    return word if _PLAIN_NAME.fullmatch(word) and fold(word) not in RESERVED_WORDS else quoted(fold(word))
