"""PostgreSQL's lexical rules (scan.l), with standard_conforming_strings on.

sqlglot's tokenizer is not suitable: it ends a continued E string in the wrong place, reads {# #} as a comment and
reads the rest of some statements as one token.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from variables.placeholders import NAME

# Replaces each character of a %%name%%, so that it is read as a word. Stored text never contains a surrogate.
MASK = "\ud800"

_LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f\ud800])"
_PLACEHOLDER = rf"\$\{{{NAME.pattern}\}}|{MASK}"
_WORD = rf"(?:{_LETTER}|{_PLACEHOLDER})(?:[A-Za-z0-9_]++|{_PLACEHOLDER}|{_LETTER}|\$)*+"
_NUMBER = rf"[0-9](?:[0-9]|{_LETTER}|{_PLACEHOLDER})*+"
_LINE_COMMENT = r"--[^\n\r]*+"
_BLANK = rf"[ \t\n\r\f\v]++|{_LINE_COMMENT}"
_OPENING = rf"""(?P<string>')|(?P<escaped>[eE]')|(?P<coded>(?:[bBxX]|[uU]&)')|(?P<quoted>")|(?P<coded_name>[uU]&")
    |(?P<dollar>\$(?:{_LETTER}(?:{_LETTER}|[0-9])*+)?\$)|(?P<comment>/\*)"""
_TOKEN = rf"(?:{_OPENING}|(?P<word>{_WORD})|(?P<number>{_NUMBER})|(?P<symbol>\.\.|:=|::|.))"
_FILLER = rf"""(?![eEbBxX]'|[uU]&['"]){_WORD}|{_NUMBER}|[,.=<>+*|:]"""
_EVERY_TOKEN = re.compile(rf"(?:{_BLANK})*+{_TOKEN}", re.VERBOSE | re.DOTALL)
_STRUCTURE = re.compile(rf"(?:{_BLANK}|{_FILLER})*+{_TOKEN}", re.VERBOSE | re.DOTALL)

_REST_OF_STRING = re.compile(r"(?:[^']++|'')*+'")
_REST_OF_NAME = re.compile(r'(?:[^"]++|"")*+"')
_REST = {
    "string": _REST_OF_STRING,
    "coded": _REST_OF_STRING,
    "escaped": re.compile(r"(?:[^'\\]++|''|\\.)*+'", re.DOTALL),
    "quoted": _REST_OF_NAME,
    "coded_name": _REST_OF_NAME,
}
_CONTINUATION = re.compile(rf"(?:[ \t\f\v]|{_LINE_COMMENT})*+[\n\r](?:{_BLANK})*+'")
_NAME_IN_BRACES = re.compile(rf"\{{{NAME.pattern}\}}")
_COMMENT_MARK = re.compile(r"/\*|\*/")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

STRINGS = frozenset({"string", "escaped", "coded", "dollar"})


class Token(NamedTuple):
    """A token. `kind` is a group of `_TOKEN`, or "unclosed" for a quote or comment that never ends."""

    kind: str
    start: int
    end: int
    key: str = ""  # A word in lower case, or a symbol.
    opening: int = 0  # The length of the opening quote.

    @property
    def inside(self) -> slice:
        """Return the range of the text between the quotes."""
        closing = 0 if self.kind == "unclosed" else self.opening if self.kind == "dollar" else min(self.opening, 1)
        return slice(self.start + self.opening, self.end - closing)


def fold(word: str) -> str:
    """Return an unquoted name as PostgreSQL reads it: only ASCII letters change to lower case."""
    return word.lower() if word.isascii() else word.translate(_ASCII_LOWER)


def key_at(tokens: list[Token], index: int) -> str:
    """Return the word or symbol at an index, or "" if the index is out of range."""
    return tokens[index].key if 0 <= index < len(tokens) else ""


def tokenize(text: str, start: int = 0, *, structure_only: bool = False) -> Iterator[Token]:
    """Yield the tokens, without blanks and comments. `structure_only` also skips words, which is much faster."""
    pattern = _STRUCTURE if structure_only else _EVERY_TOKEN
    while match := pattern.match(text, start):
        kind = str(match.lastgroup)
        begin, start = match.span(kind)
        if kind in ("word", "number", "symbol"):
            yield Token(kind, begin, start, fold(match[kind]))
            continue
        for token in _enclosed(text, kind, begin, start):
            start = token.end
            if token.kind != "comment":
                yield token


def _enclosed(text: str, kind: str, start: int, inside: int) -> Iterator[Token]:
    """Yield the tokens of a quote or comment.

    A string that continues after a line break yields one token of the same kind for each segment.
    """
    while end := _end(text, kind, start, inside):
        yield Token(kind, start, end, opening=inside - start)
        continued = kind in ("string", "escaped", "coded") and _CONTINUATION.match(text, end)
        if not continued:
            return
        start, inside = continued.end() - 1, continued.end()
    yield Token("unclosed", start, len(text), opening=inside - start)


def _end(text: str, kind: str, start: int, inside: int) -> int | None:
    if kind == "dollar":
        closing = text.find(text[start:inside], inside)
        # In do $$ … '$${price}' … $$ the second $ opens a placeholder. No valid SQL has a brace after a quote.
        while closing >= 0 and _NAME_IN_BRACES.match(text, closing + inside - start):
            closing = text.find(text[start:inside], closing + 1)
        return closing + inside - start if closing >= 0 else None
    if kind == "comment":
        depth = 1
        for mark in _COMMENT_MARK.finditer(text, inside):
            depth += 1 if mark[0] == "/*" else -1
            if depth == 0:
                return mark.end()
        return None
    rest = _REST[kind].match(text, inside)
    return rest.end() if rest else None
