"""Finds string literals that PostgreSQL could read from the clock, such as 'today'."""

import re

from variables.sql.lexer import STRINGS, Token, tokenize

_CLOCK_WORD = re.compile(r"(?<![a-z])(?:now|today|tomorrow|yesterday)(?![a-z])", re.IGNORECASE)
# SQL without any of these cannot contain such a word, not even in parts or in escapes.
_SUSPICIOUS = re.compile(r"""now|to[dm]|yes|\\|&'|'[^']*"|'\s*(?:--|[\n\r]\s*(?:'|--))""", re.IGNORECASE)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def may_read_clock(sql: str) -> bool:
    """Return whether a string literal contains now, today, tomorrow or yesterday, or could spell one in codes."""
    if not (_SUSPICIOUS.search(sql) or ("$" in sql and '"' in sql)):
        return False
    text, previous = "", None
    for token in tokenize(sql):
        if token.kind in STRINGS:
            if (content := _content(sql, token)) is None:
                return True
            # A string continues after a line break.
            text += content if previous in STRINGS else f" {content}"
        previous = token.kind
    # Inside an array or a range, quotes and backslashes can split a word.
    return bool(_CLOCK_WORD.search(text.replace("\\", "").replace('"', "")))


def _content(sql: str, token: Token) -> str | None:
    content = sql[token.inside]
    if token.kind != "escaped":
        return None if token.kind == "coded" else content
    if any(each in "01234567xuU" for each in _ESCAPE.findall(content)):
        return None
    return _ESCAPE.sub(lambda found: " " if found[1] in "bfnrtv" else found[1], content)
