"""Finds each placeholder in SQL, and what kind of place it stands in. This depends on no value, so it is cached."""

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
    PIECE = auto()  # A string that becomes part of a command.
    QUOTED_NAME = auto()
    JOINED = auto()  # Part of a word.
    NAME = auto()  # A whole word, beside a dot or where a table's name stands.
    BARE = auto()
    AFTER_ESCAPE = auto()
    CODED = auto()  # U&'…', U&"…", B'…' or X'…'.
    UNCLOSED = auto()
    MALFORMED = auto()


@dataclass(frozen=True)
class Spot:
    """`code[start:end]` is replaced as one: a placeholder, or a whole name that holds some."""

    start: int
    end: int
    place: Place
    placeholders: tuple[Placeholder, ...]
    doubled: str = ""
    quotes: str = ""  # CONSTANT: what would need doubling if the string were run after all.
    before: str = ""  # BARE and NAME: the neighbouring words, symbols or kinds of quote.
    after: str = ""


@dataclass
class Analysis:
    spots: list[Spot] = field(default_factory=list)
    # Each dollar quote that holds spots, innermost first: its token, placed in the whole, and the spots' indexes.
    dollar_quotes: list[tuple[Token, range]] = field(default_factory=list)


@lru_cache(maxsize=8192)
def analyse(code: str, listed: frozenset[str]) -> Analysis:
    analysis = Analysis()
    _collect(_outermost(code, listed), analysis)
    return analysis


def _outermost(code: str, listed: frozenset[str]) -> Layer:
    """Most SQL has placeholders only in strings, and runs none of its strings. Then no word matters."""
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
        first = len(analysis.spots)
        role = layer.roles.get(index)
        if role in (Role.CODE, Role.TEMPLATE) and (inner := layer.inner(token, role)):
            _collect(inner, analysis)
        else:
            analysis.spots += _malformed(layer, token)
            analysis.spots += (_in_whole(layer, spot) for spot in _spots(layer, index))
        if token.kind == "dollar" and len(analysis.spots) > first:
            placed = token._replace(start=layer.offsets[token.start], end=layer.offsets[token.end])
            analysis.dollar_quotes.append((placed, range(first, len(analysis.spots))))


def _malformed(layer: Layer, token: Token) -> Iterator[Spot]:
    if token.opening:
        match = _MALFORMED.search(layer.text, token.inside.start, token.inside.stop)
    else:
        match = _MALFORMED.match(layer.text, token.end - 1)
    if match:
        yield _in_whole(layer, Spot(*match.span(), Place.MALFORMED, ()))


def _in_whole(layer: Layer, spot: Spot) -> Spot:
    at = layer.offsets
    placeholders = tuple(Placeholder(found.name, at[found.start], at[found.end]) for found in spot.placeholders)
    return replace(
        spot, start=at[spot.start], end=at[spot.end], placeholders=placeholders, doubled=spot.doubled + layer.doubled
    )


def _spots(layer: Layer, index: int) -> list[Spot]:
    token = layer.tokens[index]
    shift = token.inside.start
    placeholders = tuple(
        Placeholder(found.name, found.start + shift, found.end + shift)
        for found in scan(layer.text[token.inside], layer.listed)
    )
    if not placeholders:
        return []
    if token.kind in ("word", "number"):
        return [_word_spot(layer, index, placeholders)]
    if token.kind == "quoted":
        return [Spot(token.inside.start, token.inside.stop, Place.QUOTED_NAME, placeholders)]
    spots = [
        Spot(found.start, found.end, Place.STRING, (found,), _QUOTES_OF.get(token.kind, "")) for found in placeholders
    ]
    if token.kind in ("coded", "coded_name"):
        return [replace(spot, place=Place.CODED) for spot in spots]
    if token.kind == "unclosed":
        return [replace(spot, place=Place.UNCLOSED) for spot in spots]
    if index in layer.roles:
        spots = [replace(spot, place=Place.PIECE) for spot in spots]
    elif token.kind == "dollar":
        quotes = _inner_quotes(layer, token)
        spots = [replace(spot, place=Place.CONSTANT, quotes=quotes.get(spot.start - shift, "")) for spot in spots]
    if token.kind == "escaped":
        spoiled = _spoiled_offsets(layer.text, token)
        spots = [replace(spot, place=Place.AFTER_ESCAPE) if spot.start in spoiled else spot for spot in spots]
    return spots


def _word_spot(layer: Layer, index: int, placeholders: tuple[Placeholder, ...]) -> Spot:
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
    return Spot(token.start, token.end, place, placeholders, before=before, after=after)


def _neighbour(tokens: list[Token], index: int) -> str:
    return "'" if 0 <= index < len(tokens) and tokens[index].kind in STRINGS else key_at(tokens, index)


def _inner_quotes(layer: Layer, token: Token) -> dict[int, str]:
    """If a dollar-quoted string reads as SQL: the quotes around each placeholder, by its offset inside."""
    inner = layer.inner(token, None)
    if inner is None or any(part.kind == "unclosed" for part in inner.tokens):
        return {}
    return {
        part.start + found.start: _QUOTES_OF[part.kind]
        for part in inner.tokens
        if part.kind in _QUOTES_OF
        for found in scan(inner.text[part.start : part.end], layer.listed)
    }


def _spoiled_offsets(text: str, token: Token) -> set[int]:
    """The offsets in an E string at which a value would become part of an escape."""
    escapes = list(_ESCAPE.finditer(text, token.inside.start, token.inside.stop))
    return {escape.start() + 1 for escape in escapes} | {
        escape.end() for escape in escapes if _OPEN_ESCAPE.fullmatch(escape[0])
    }
