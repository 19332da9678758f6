"""Prepares a query for another database: its values become arguments, which the driver sends apart from the text.

The places of the values are found in a copy of the query that PostgreSQL's rules read as the other database reads the
original. The result shows each value as a literal, for people. The server gets a marker there.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple

from variables.placeholders import Edit, Placeholder, Value, ValueRefused, apply_edits, position
from variables.sql.filled import Filled
from variables.sql.filling import fill, find_names
from variables.sql.rendering import UNKNOWN, render
from variables.sql.statements import fragment
from variables.sql.substitutions import Place, Substitution, analyse
from workspaces.errors import Refusal
from workspaces.sources.base import Argument, Bindable, SourceError
from workspaces.sources.syntax import OTHERS, POSTGRESQL, Span, Syntax

_PREFIX = re.compile(r"(?<![\w$.])(?:(?P<type>date|timestamp|time)\s*|n|_utf8\w*\s*)\Z", re.IGNORECASE)
_PREFIX_LENGTH = 40
_TYPED: dict[str, type[date | time]] = {"date": date, "timestamp": datetime, "time": time}
_ESCAPE = re.compile(r"''|\\(.)", re.DOTALL)
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_NOT_IN_NAMES = re.compile(r"""['"`\\\[\]\x00-\x1f]""")


class Bound(NamedTuple):
    filled: Filled
    text: str
    """The one statement, without its closing semicolons."""
    arguments: tuple[Argument, ...] = ()


class _Replacement(NamedTuple):
    start: int
    end: int
    segments: list[tuple[str, Bindable | None]]
    """Each text, with the value that it shows if it is bound."""


def bind(code: str, values: Mapping[str, Value], syntax: Syntax) -> Bound:
    """Return the query and its arguments, or raise a Refusal."""
    if syntax is POSTGRESQL:
        # COPY takes no arguments, so the values are quoted as in all other SQL for PostgreSQL.
        fragment(code)
        filled = fill(code, values)
        return Bound(filled, fragment(filled.text))
    edits, arguments, shift = [], [], 0
    for start, end, segments in _replacements(code, values, syntax):
        offset = start + shift
        for text, value in segments:
            if value is not None:
                arguments.append(Argument(offset, offset + len(text), value))
            offset += len(text)
        edits.append(Edit(start, end, "".join(text for text, _ in segments)))
        shift = offset - end
    filled = Filled(apply_edits(code, edits), code, tuple(edits))
    try:
        return Bound(filled, syntax.reading_statement(filled.text), tuple(arguments))
    except SourceError as error:
        line, column = filled.place(error.position or 0)
        raise Refusal(f"At line {line}, column {column}: {error}") from None


def readings(code: str, values: Mapping[str, Value]) -> Iterator[tuple[Syntax, Bound]]:
    """Yield the query as each database reads it that accepts it. If none does, raise PostgreSQL's refusal.

    A definition names only a connection, which an administrator may point at any database.
    """
    refusals = []
    for syntax in (POSTGRESQL, *OTHERS):
        try:
            yield syntax, bind(code, values, syntax)
        except Refusal as refusal:
            refusals.append(refusal)
    if len(refusals) > len(OTHERS):
        raise refusals[0]


def find_external_names(code: str, listed: Collection[str] = ()) -> list[str]:
    """Return the names of the placeholders that are outside comments for any database."""
    copies = [code, *(_as_postgresql_reads(code, syntax) for syntax in OTHERS if syntax.is_closed(code))]
    return list(dict.fromkeys(name for copy in dict.fromkeys(copies) for name in find_names(copy, listed)))


def _as_postgresql_reads(code: str, syntax: Syntax) -> str:
    edits = []
    for kind, start, end in syntax.spans(code):
        quote = '"' if kind == "name" else "'"
        text = quote + re.sub(r"""['"\\]""", " ", code[start + 1 : end - 1]) + quote
        edits.append(Edit(start, end, re.sub(".", " ", code[start:end]) if kind in ("comment", "unclosed") else text))
    # Only PostgreSQL has dollar quotes, and MySQL reads 1--1 as a subtraction.
    return re.sub(r"\$(?!\{)", "_", apply_edits(code, edits)).replace("--", "- ")


def _replacements(code: str, values: Mapping[str, Value], syntax: Syntax) -> Iterator[_Replacement]:
    plain, spans = _as_postgresql_reads(code, syntax), list(syntax.spans(code))
    listed = frozenset(name for name in values if f"%%{name}%%" in code)

    def span_around(substitution: Substitution) -> Span | None:
        index = bisect_right(spans, substitution.start, key=lambda span: span.start) - 1
        return spans[index] if index >= 0 and substitution.start < spans[index].end else None

    for span, group in groupby(sorted(analyse(plain, listed).substitutions, key=lambda each: each.start), span_around):
        enclosed: list[Placeholder] = []
        for substitution in group:
            known = [found for found in substitution.placeholders if found.name in values]
            is_sql = not span and any(values[found.name].insert_as == "sql" for found in known)
            # The rules on which value may stand where are those for PostgreSQL. Only its quotes do not apply here.
            checked = {each.name: values[each.name] for each in known}
            if is_sql and substitution.place is not Place.JOINED:
                checked = {name: replace(value, text="1") for name, value in checked.items()}
            rendered = render(plain, substitution, checked)
            if span:
                enclosed += known
            elif known:
                segments = _bare(code, replace(substitution, placeholders=tuple(known)), values, syntax, rendered)
                yield _Replacement(substitution.start, substitution.end, segments)
        if span and enclosed:
            yield _in_quotes(code, span, enclosed, values, syntax)


def _text(value: Value) -> str:
    return UNKNOWN if value.text is None else value.text


def _refused(code: str, found: Placeholder, reason: str) -> ValueRefused:
    return ValueRefused(f"Parameter {found.name} at {position(code, found.start)} {reason}")


def _for_name(code: str, found: Placeholder, values: Mapping[str, Value]) -> str:
    if _NOT_IN_NAMES.search(text := _text(values[found.name])):
        raise _refused(code, found, "is used as a name, so it cannot contain a quote, a square bracket or a backslash.")
    return text


def _in_quotes(
    code: str, span: Span, placeholders: list[Placeholder], values: Mapping[str, Value], syntax: Syntax
) -> _Replacement:
    """Replace a whole name or string. A string is bound together with the author's own part of it."""
    if span.kind == "name":
        edits = [Edit(found.start, found.end, _for_name(code, found, values)) for found in placeholders]
        return _Replacement(span.start, span.end, [(apply_edits(code, edits, span.start, span.end), None)])
    if span.kind == "raw":
        raise _refused(code, placeholders[0], f"is in quotes that take no value. Use '…', or {syntax.quoted('…')}.")
    text, offset = "", span.start + 1
    for found in placeholders:
        own = code[offset : found.start]
        if syntax.has_escapes and (len(own) - len(own.rstrip("\\"))) % 2:
            raise _refused(
                code, found, "follows a backslash, so its value cannot arrive exactly. Double the backslash."
            )
        text, offset = text + _unescaped(own, syntax) + _text(values[found.name]), found.end
    text += _unescaped(code[offset : span.end - 1], syntax)
    prefix = _PREFIX.search(code, max(0, span.start - _PREFIX_LENGTH), span.start)
    start = prefix.start() if prefix else span.start
    value: Bindable = text
    if prefix and prefix["type"] and UNKNOWN not in text:
        try:
            value = _TYPED[prefix["type"].lower()].fromisoformat(text)
        except ValueError:
            raise _refused(code, placeholders[0], f"does not make a {prefix['type']} in ISO 8601 format.") from None
    return _Replacement(start, span.end, [(code[start : span.start] + syntax.literal(text), value)])


def _unescaped(text: str, syntax: Syntax) -> str:
    if not syntax.has_escapes:
        return text.replace("''", "'")
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]) if found[1] else "'", text)


def _bare(
    code: str, substitution: Substitution, values: Mapping[str, Value], syntax: Syntax, rendered: str
) -> list[tuple[str, Bindable | None]]:
    found = substitution.placeholders[0]
    value = values[found.name]
    insert_as, text = None if substitution.place is Place.JOINED else value.insert_as, _text(value)
    if insert_as == "name":
        return [(syntax.quoted(_for_name(code, found, values)), None)]
    if insert_as == "list":
        segments: list[tuple[str, Bindable | None]] = []
        for item in map(str.strip, text.split(",")):
            segments += [(", ", None), (syntax.literal(item), item)]
        return segments[1:]
    if insert_as == "sql":
        if not syntax.is_closed(text):
            raise _refused(code, found, "is inserted as SQL, but leaves a quote or comment open. Close it.")
        return [(f" {text}\n" if "--" in text or "#" in text else f" {text} ", None)]
    if substitution.place is not Place.BARE:
        edits = [Edit(each.start, each.end, _text(values[each.name])) for each in substitution.placeholders]
        word = apply_edits(code, edits, substitution.start, substitution.end)
        return [(syntax.quoted(word) if '"' in rendered else word, None)]
    if substitution.before == "by":
        raise _refused(code, found, "would be a constant here, not a column. Set Insert as to name.")
    number = Decimal(rendered.strip("()"))
    if abs(number.adjusted()) > 38:
        raise _refused(code, found, "has more than 38 digits, which the database cannot take exactly.")
    return [(rendered, int(number) if text.lstrip("+-").isdigit() and abs(number) < 2**63 else number)]
