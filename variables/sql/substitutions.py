"""Finds each placeholder in SQL and the kind of place it is in. This does not depend on values, so it is cached."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache

from variables.placeholders import NAME, Placeholder, scan
from variables.sql.layers import Layer
from variables.sql.lexer import STRINGS, Token, key_at
from variables.sql.roles import Role, may_run_strings

_MALFORMED = re.compile(rf"\$\{{(?!{NAME.pattern}\}})[^{{}}\n]{{0,200}}\}}")
_ESCAPE = re.compile(r"\\(?:[0-7]{1,3}|x[0-9A-Fa-f]{0,2}|u[0-9A-Fa-f]{0,4}|U[0-9A-Fa-f]{0,8}|.)", re.DOTALL)
_OPEN_ESCAPE = re.compile(r"\\(?:[0-7]{1,2}|x.?|u.{0,3}|U.{0,7})")
_QUOTES_OF = {"string": "'", "escaped": "'\\", "quoted": '"'}


class Place(Enum):
    STRING = auto()
    CONSTANT = auto()  # A dollar-quoted string that is not known to be run.
    CONCATENATED = auto()  # A string that becomes part of a command.
    QUOTED_NAME = auto()
    JOINED = auto()  # Part of a word.
    NAME = auto()  # A whole word, beside a dot or in the position of a table's name.
    BARE = auto()
    AFTER_ESCAPE = auto()
    CODED = auto()  # U&'…', U&"…", B'…' or X'…'.
    UNCLOSED = auto()
    MALFORMED = auto()


@dataclass(frozen=True)
class Substitution:
    """A range `code[start:end]` that is replaced as a unit: a placeholder, or a name that contains placeholders."""

    start: int
    end: int
    place: Place
    placeholders: tuple[Placeholder, ...]
    doubled: str = ""
    quotes: str = ""  # For CONSTANT: the characters that would need doubling if the string were run.
    before: str = ""  # For BARE and NAME: the neighbouring words, symbols or kinds of quote.
    after: str = ""


@dataclass
class Analysis:
    substitutions: list[Substitution] = field(default_factory=list)
    # Each dollar quote with substitutions, innermost first: its token in the whole script, and their indexes.
    dollar_quotes: list[tuple[Token, range]] = field(default_factory=list)


@lru_cache(maxsize=8192)
def analyse(code: str, listed: frozenset[str]) -> Analysis:
    analysis = Analysis()
    _collect(_outermost(code, listed), analysis)
    return analysis


def _outermost(code: str, listed: frozenset[str]) -> Layer:
    """Return the layer of the whole script, without words where they do not matter.

    This is the usual case: placeholders appear only in strings, and no string is run.
    """
    whole = Layer.whole(code, listed)
    if listed or may_run_strings(code):
        return whole
    quick = replace(whole, structure_only=True)
    in_strings = sum(code.count("${", token.start, token.end) for token in quick.tokens if token.kind == "string")
    return quick if in_strings == code.count("${") else whole


def _collect(layer: Layer, analysis: Analysis) -> None:
    for index, token in enumerate(layer.tokens):
        text = layer.text[token.start : token.end]
        if ("$" not in text and "%%" not in text) or (token.kind == "unclosed" and text.startswith("/*")):
            continue
        first = len(analysis.substitutions)
        role = layer.roles.get(index)
        if role in (Role.CODE, Role.TEMPLATE) and (inner := layer.inner(token, role)):
            _collect(inner, analysis)
        else:
            analysis.substitutions += _malformed(layer, token)
            analysis.substitutions += (_in_whole(layer, substitution) for substitution in _substitutions(layer, index))
        if token.kind == "dollar" and len(analysis.substitutions) > first:
            placed = token._replace(start=layer.offsets[token.start], end=layer.offsets[token.end])
            analysis.dollar_quotes.append((placed, range(first, len(analysis.substitutions))))


def _malformed(layer: Layer, token: Token) -> Iterator[Substitution]:
    if token.opening:
        match = _MALFORMED.search(layer.text, token.inside.start, token.inside.stop)
    else:
        match = _MALFORMED.match(layer.text, token.end - 1)
    if match:
        yield _in_whole(layer, Substitution(*match.span(), Place.MALFORMED, ()))


def _in_whole(layer: Layer, substitution: Substitution) -> Substitution:
    at = layer.offsets
    placeholders = tuple(Placeholder(found.name, at[found.start], at[found.end]) for found in substitution.placeholders)
    return replace(
        substitution,
        start=at[substitution.start],
        end=at[substitution.end],
        placeholders=placeholders,
        doubled=substitution.doubled + layer.doubled,
    )


def _substitutions(layer: Layer, index: int) -> list[Substitution]:
    token = layer.tokens[index]
    shift = token.inside.start
    placeholders = tuple(
        Placeholder(found.name, found.start + shift, found.end + shift)
        for found in scan(layer.text[token.inside], layer.listed)
    )
    if not placeholders:
        return []
    if token.kind in ("word", "number"):
        return [_word_substitution(layer, index, placeholders)]
    if token.kind == "quoted":
        return [Substitution(token.inside.start, token.inside.stop, Place.QUOTED_NAME, placeholders)]
    substitutions = [
        Substitution(found.start, found.end, Place.STRING, (found,), _QUOTES_OF.get(token.kind, ""))
        for found in placeholders
    ]
    if token.kind in ("coded", "coded_name"):
        return [replace(substitution, place=Place.CODED) for substitution in substitutions]
    if token.kind == "unclosed":
        return [replace(substitution, place=Place.UNCLOSED) for substitution in substitutions]
    if index in layer.roles:
        substitutions = [replace(substitution, place=Place.CONCATENATED) for substitution in substitutions]
    elif token.kind == "dollar":
        quotes = _inner_quotes(layer, token)
        substitutions = [
            replace(substitution, place=Place.CONSTANT, quotes=quotes.get(substitution.start - shift, ""))
            for substitution in substitutions
        ]
    if token.kind == "escaped":
        in_escapes = _offsets_in_escapes(layer.text, token)
        substitutions = [
            replace(substitution, place=Place.AFTER_ESCAPE) if substitution.start in in_escapes else substitution
            for substitution in substitutions
        ]
    return substitutions


def _word_substitution(layer: Layer, index: int, placeholders: tuple[Placeholder, ...]) -> Substitution:
    tokens, token = layer.tokens, layer.tokens[index]
    before, after = _neighbour(tokens, index - 1), _neighbour(tokens, index + 1)
    if (placeholders[0].start, placeholders[0].end) != (token.start, token.end):
        place = Place.JOINED
    elif "." in (before, after) or index in layer.tables:
        place = Place.NAME
    else:
        place = Place.BARE
    if key_at(tokens, index - 2) in ("increment", "start", "restart") and before in ("by", "with"):
        before = tokens[index - 2].key
    return Substitution(token.start, token.end, place, placeholders, before=before, after=after)


def _neighbour(tokens: list[Token], index: int) -> str:
    return "'" if 0 <= index < len(tokens) and tokens[index].kind in STRINGS else key_at(tokens, index)


def _inner_quotes(layer: Layer, token: Token) -> dict[int, str]:
    """Return the quotes around each placeholder in a dollar-quoted string, by offset, if it is readable as SQL."""
    inner = layer.inner(token, None)
    if inner is None or any(inner_token.kind == "unclosed" for inner_token in inner.tokens):
        return {}
    return {
        inner_token.start + found.start: _QUOTES_OF[inner_token.kind]
        for inner_token in inner.tokens
        if inner_token.kind in _QUOTES_OF
        for found in scan(inner.text[inner_token.start : inner_token.end], layer.listed)
    }


def _offsets_in_escapes(text: str, token: Token) -> set[int]:
    """Return the offsets in an E string at which a value would become part of an escape."""
    escapes = list(_ESCAPE.finditer(text, token.inside.start, token.inside.stop))
    return {escape.start() + 1 for escape in escapes} | {
        escape.end() for escape in escapes if _OPEN_ESCAPE.fullmatch(escape[0])
    }
