"""Substitutes values into SQL."""

from collections.abc import Collection, Mapping
from hashlib import sha256

from variables.placeholders import Edit, Value, apply_edits, may_contain_placeholder, names_of
from variables.sql.filled import Filled
from variables.sql.rendering import render
from variables.sql.substitutions import Analysis, analyse


def find_names(code: str, listed: Collection[str] = ()) -> list[str]:
    """Return the names of the placeholders outside comments, in order of first use."""
    if not may_contain_placeholder(code):
        return []
    return names_of(
        found for substitution in _analysis(code, listed).substitutions for found in substitution.placeholders
    )


def fill(code: str, values: Mapping[str, Value]) -> Filled:
    """Insert each value as data, or raise ValueRefused. A name that is not in `values` is left unchanged."""
    if not may_contain_placeholder(code):
        return Filled(code, code)
    analysis = _analysis(code, values)
    edits = [
        Edit(substitution.start, substitution.end, render(code, substitution, values))
        for substitution in analysis.substitutions
    ]
    if analysis.dollar_quotes:
        edits = sorted(edits + _new_tags(code, analysis, edits))
    return Filled(apply_edits(code, edits), code, tuple(edits))


def _analysis(code: str, listed: Collection[str]) -> Analysis:
    return analyse(code, frozenset(name for name in listed if f"%%{name}%%" in code) if "%%" in code else frozenset())


def _new_tags(code: str, analysis: Analysis, edits: list[Edit]) -> list[Edit]:
    """Return the edits that rename each dollar quote that a value would end early."""
    renamed: list[Edit] = []
    for quote, indexes in analysis.dollar_quotes:
        start, end = quote.inside.start, quote.inside.stop
        tag = code[quote.start : start]
        body = apply_edits(code, edits[indexes.start : indexes.stop], start, end)
        if (body + tag).find(tag) < len(body):
            # No text can contain its own hash.
            tag = f"$q{sha256(f'{start} {body}'.encode()).hexdigest()[:24]}$"
            renamed += [Edit(quote.start, start, tag), Edit(end, quote.end, tag)]
    return renamed
