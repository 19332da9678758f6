"""Writing names."""

import re

from variables.sql.lexer import fold

MAX_NAME_BYTES = 63
_PLAIN_NAME = re.compile(r"[^\W0-9][\w$]*")

# The words that pg_get_keywords() does not allow as a table's name.
RESERVED = frozenset(
    """all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate collation
    column concurrently constraint create cross current_catalog current_date current_role current_schema current_time
    current_timestamp current_user default deferrable desc distinct do else end except false fetch for foreign freeze
    from full grant group having ilike in initially inner intersect into is isnull join lateral leading left like limit
    localtime localtimestamp natural not notnull null offset on only or order outer overlaps placing primary references
    returning right select session_user similar some symmetric system_user table tablesample then to trailing true
    union unique user using variadic verbose when where window with""".split()  # noqa: SIM905
)


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def as_name(word: str) -> str:
    """An unquoted word, in quotes only where it would otherwise be a keyword or no name at all."""
    return word if _PLAIN_NAME.fullmatch(word) and fold(word) not in RESERVED else quote_name(fold(word))
