"""Substitutes values into Spark's SQL, where a backslash escapes, "…" is a string and `…` is a name.

The places of the values are found in a copy of the query that PostgreSQL's rules read as Spark's read the original.
The result has no comment and no escaped quote, so that the two sets of rules agree on where its strings end.
"""

import re
from collections.abc import Iterator, Mapping

from variables.placeholders import Edit, Value, ValueRefused, apply_edits, position
from variables.sql.filled import Filled
from variables.sql.lexer import tokenize
from variables.sql.rendering import UNKNOWN, render
from variables.sql.substitutions import Place, Substitution, analyse

_ENCLOSED = re.compile(
    r"""(?P<raw>(?<![\w}])[rR](?:'[^']*+'|"[^"]*+"))
    |(?P<string>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
    |(?P<name>`(?:[^`]++|``)*+`)
    |(?P<hint>/\*\+[\w\s,.()`]*+\*/)
    |(?P<comment>--(?:\\\n|[^\r\n])*+|/\*)
    |(?P<unclosed>['"`])""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_OPEN_ESCAPE = re.compile(r"\\\\|(\\(?:[0-7]{0,2}|u[0-9a-fA-F]{0,3}|U[0-9a-fA-F]{0,7}))\Z")
# Spark's releases disagree on what two quotes in a string mean, and it may replace a ${name} of its own.
_ESCAPED = str.maketrans({"\\": "\\\\"} | {each: f"\\u{ord(each):04x}" for each in "'\"$"})

Span = tuple[str, int, int]


def spark_string(text: str) -> str:
    return f"'{text.translate(_ESCAPED)}'"


def spark_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def as_postgresql_reads(code: str) -> str:
    """Return a text of the same length, with the same placeholders, in PostgreSQL's quotes and without comments."""
    edits = []
    for kind, start, end in _spans(code):
        text = code[start:end]
        if kind in ("comment", "hint"):
            text = _blank(text)
        elif kind == "unclosed":
            text = "/*" + _blank(text[2:]) if text[0] == "/" else "'" + text[1:].replace("'", " ")
        else:
            prefix, quote = " " * (kind == "raw"), '"' if kind == "name" else "'"
            text = prefix + quote + re.sub(r"""['"\\]""", " ", text[len(prefix) + 1 : -1]) + quote
        edits.append(Edit(start, end, text))
    return apply_edits(code, edits)


def fill_for_spark(code: str, values: Mapping[str, Value]) -> Filled:
    """Insert each value as data, or raise ValueRefused."""
    plain, spans = as_postgresql_reads(code), _spans(code)
    listed = frozenset(name for name in values if f"%%{name}%%" in code)
    edits: list[Edit] = []
    span = next(spans, None)
    for substitution in sorted(analyse(plain, listed).substitutions, key=lambda each: each.start):
        rendered = render(plain, substitution, values)
        while span and span[2] <= substitution.start:
            span = next(spans, None)
        if span and span[1] <= substitution.start:
            edits += _in_quotes(code, span, substitution, values)
        else:
            edits.append(Edit(substitution.start, substitution.end, _bare(code, substitution, values, rendered)))
    filled = Filled(apply_edits(code, edits), code, tuple(edits))
    agreed = tuple(_agreeing(filled.text))
    return Filled(apply_edits(filled.text, agreed), filled, agreed)


def _spans(code: str) -> Iterator[Span]:
    """Yield the kind, start and end of each quote and comment."""
    end = 0
    while found := _ENCLOSED.search(code, end):
        kind, end = str(found.lastgroup), found.end()
        if found[0] == "/*":
            kind, depth = "unclosed", 1
            for mark in _COMMENT_MARK.finditer(code, end):
                depth += 1 if mark[0] == "/*" else -1
                if not depth:
                    kind, end = "comment", mark.end()
                    break
        end = len(code) if kind == "unclosed" else end
        yield kind, found.start(), end


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _in_quotes(code: str, span: Span, substitution: Substitution, values: Mapping[str, Value]) -> Iterator[Edit]:
    kind, start, _ = span
    for found in substitution.placeholders:
        if found.name not in values:
            continue
        text = UNKNOWN if (given := values[found.name].text) is None else given
        if kind == "raw" or (kind == "string" and _ends_in_escape(code[start : found.start])):
            raise ValueRefused(
                f"Parameter {found.name} at {position(code, found.start)} is in a raw string or follows a backslash, "
                "so its value cannot arrive exactly. End the string there, and join the value with ||."
            )
        yield Edit(found.start, found.end, text.replace("`", "``") if kind == "name" else text.translate(_ESCAPED))


def _ends_in_escape(text: str) -> bool:
    return any(found[1] for found in _OPEN_ESCAPE.finditer(text))


def _bare(code: str, substitution: Substitution, values: Mapping[str, Value], rendered: str) -> str:
    """Translate what PostgreSQL would get: a number, a name, a list of strings, or the author's own SQL."""
    first = substitution.placeholders[0]
    if substitution.place not in (Place.BARE, Place.NAME, Place.JOINED):
        raise ValueRefused(
            f"Parameter {first.name} at {position(code, first.start)} is in quotes that Spark does not know. Use '…'."
        )
    if first.name in values and values[first.name].insert_as == "sql" and substitution.place is not Place.JOINED:
        if any(kind == "unclosed" for kind, _, _ in _spans(rendered)):
            raise ValueRefused(
                f"Parameter {first.name} at {position(code, first.start)} is inserted as SQL, but leaves a quote or "
                "comment open. Close it."
            )
        return apply_edits(rendered, _agreeing(rendered))
    edits = []
    for token in tokenize(rendered):
        if token.kind in ("string", "quoted"):
            quote, written = ("'", spark_string) if token.kind == "string" else ('"', spark_name)
            edits.append(Edit(token.start, token.end, written(rendered[token.inside].replace(quote * 2, quote))))
    return apply_edits(rendered, edits)


def _agreeing(text: str) -> Iterator[Edit]:
    for kind, start, end in _spans(text):
        if kind == "comment":
            yield Edit(start, end, _blank(text[start:end]))
        elif kind == "string":
            for escape in _ESCAPE.finditer(text, start, end):
                if escape[0][1] in "'\"":
                    yield Edit(*escape.span(), escape[0][1].translate(_ESCAPED))
