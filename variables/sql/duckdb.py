"""Substitutes values into DuckDB's SQL.

DuckDB reads quotes as PostgreSQL does. But before that, it replaces Unicode spaces outside quotes, in a pass that knows
neither block comments nor backslashes. A quote in those would make it change the values that follow.
"""

import re
from collections.abc import Iterator, Mapping

from variables.placeholders import Edit, Value, apply_edits
from variables.sql.filled import Filled
from variables.sql.filling import fill
from variables.sql.lexer import tokenize


def fill_for_duckdb(code: str, values: Mapping[str, Value]) -> Filled:
    filled = fill(code, values)
    if filled.text.isascii():
        return filled
    edits = tuple(_plain_quotes(filled.text))
    return Filled(apply_edits(filled.text, edits), filled, edits)


def _plain_quotes(text: str) -> Iterator[Edit]:
    """Yield the edits that leave no quote in a comment or after a backslash, and no dollar quote."""
    end = 0
    for token in tokenize(text):
        if (gap := text[end : token.start]).strip():
            yield Edit(end, token.start, re.sub(r"[^\n]", " ", gap))
        if token.kind == "escaped":
            for escape in re.compile(r"\\.", re.DOTALL).finditer(text, token.start, token.end):
                if escape[0] == r"\'":
                    yield Edit(*escape.span(), "''")
        elif token.kind == "dollar":
            yield Edit(token.start, token.end, " '" + text[token.inside].replace("'", "''") + "'")
        end = token.end
