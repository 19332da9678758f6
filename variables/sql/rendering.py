"""Renders a value for each kind of place in SQL, as described in docs/values.md."""

import re
from collections.abc import Mapping

from variables.placeholders import NUMBER, Edit, Value, ValueRefused, apply_edits, position
from variables.sql.lexer import tokenize
from variables.sql.names import as_name
from variables.sql.substitutions import Place, Substitution
from workspaces.warehouse.names import MAX_IDENTIFIER_BYTES, UNSTORABLE, quoted

UNKNOWN = "tierflow_unknown"

_NAME_PART = re.compile(r"\w*")
_INERT = re.compile(r"\w*|[0-9]+(?:[-:. T][0-9]+)*")
# Their grammar takes a signed number, but no parentheses.
_SEQUENCE_OPTIONS = frozenset({"increment", "start", "restart", "minvalue", "maxvalue"})
_SEPARATORS = " \t\r\n(),;[]."
_UNSUPPORTED_PLACES = {
    Place.AFTER_ESCAPE: "follows a backslash escape in an E'…' string, so its value cannot arrive exactly. "
    "Double the backslash, or end the string there and join the value with ||.",
    Place.CODED: "is in a U&, B or X literal, where its value cannot arrive exactly. Use plain quotes.",
    Place.UNCLOSED: "is in a quote that is never closed. Close it.",
}


class _InvalidValue(Exception):
    """A value is not allowed at its place. The message completes a sentence about the parameter."""


def render(code: str, substitution: Substitution, values: Mapping[str, Value]) -> str:
    """Return the text that replaces a substitution, or raise ValueRefused."""
    if substitution.place is Place.MALFORMED:
        raise ValueRefused(
            f"{code[substitution.start : substitution.end]} at {position(code, substitution.start)} is not a "
            "parameter: a name has 1 to 32 letters, digits or underscores. "
            "Put a date expression in a Local, and use the Local's name here."
        )
    edits = []
    try:
        for found in substitution.placeholders:
            if found.name in values:
                current = found
                edits.append(
                    Edit(
                        found.start,
                        found.end,
                        _double(_render_value(code, substitution, values[found.name]), substitution.doubled),
                    )
                )
        text = apply_edits(code, edits, substitution.start, substitution.end)
        return _finish(code, substitution, text) if len(edits) == len(substitution.placeholders) else text
    except _InvalidValue as error:
        raise ValueRefused(f"Parameter {current.name} at {position(code, current.start)} {error}") from None


def _double(text: str, characters: str) -> str:
    for character in characters:
        text = text.replace(character, character * 2)
    return text


def _render_value(code: str, substitution: Substitution, value: Value) -> str:
    if value.secret:
        raise _InvalidValue("is a secret, which cannot be used in SQL. Use it in a script or a connection.")
    text = UNKNOWN if value.text is None else value.text
    if UNSTORABLE.search(text):
        raise _InvalidValue("contains a NUL character or invalid Unicode, which PostgreSQL cannot accept.")
    if substitution.place is Place.STRING:
        return text
    if substitution.place in _UNSUPPORTED_PLACES:
        raise _InvalidValue(_UNSUPPORTED_PLACES[substitution.place])
    if substitution.place is Place.QUOTED_NAME:
        return _double(text, '"')
    if substitution.place in (Place.CONSTANT, Place.CONCATENATED):
        return _in_possible_code(substitution, text)
    if value.insert_as and substitution.place is not Place.JOINED:
        return _separate(code, substitution, _inserted(substitution, text, value.insert_as))
    if substitution.place is Place.BARE:
        return _number(substitution, "1" if value.text is None else text)
    if not _NAME_PART.fullmatch(text):
        raise _InvalidValue("is used as a name or part of one, so it may contain only letters, digits and underscores.")
    return _word(code, substitution, text) if substitution.place is Place.NAME else text


def _finish(code: str, substitution: Substitution, text: str) -> str:
    """Check and finish a name that was assembled from several values or texts."""
    if substitution.place is Place.QUOTED_NAME:
        _check_name(text.replace('""', '"'))
    return _word(code, substitution, text) if substitution.place is Place.JOINED else text


def _in_possible_code(substitution: Substitution, text: str) -> str:
    if substitution.place is Place.CONCATENATED and not _INERT.fullmatch(text):
        raise _InvalidValue(
            "is used in text that is put together and then run, where only a word, a number or a date is safe. "
            "Pass it with USING, quote_literal() or format()'s %L."
        )
    if any(quote in text for quote in substitution.quotes):
        raise _InvalidValue(
            "is in quotes inside a dollar-quoted string, and its value contains such a quote. It cannot arrive "
            "exactly both as text and as code: end the string there and join the value with ||."
        )
    return text


def _number(substitution: Substitution, text: str) -> str:
    if not NUMBER.fullmatch(text):
        raise _InvalidValue(
            "is not a number. Put quotes around the placeholder, or set Insert as to name, list or sql."
        )
    # Parentheses keep a sign from making a comment of 1-${x}, and from binding looser than :: or ^.
    plain = (text[0].isdigit() and text[-1].isdigit()) or substitution.before in _SEQUENCE_OPTIONS
    return text if plain else f"({text})"


def _word(code: str, substitution: Substitution, text: str) -> str:
    if text[:1].isdigit() and NUMBER.fullmatch(text):
        return text
    _check_name(text)
    return _separate(code, substitution, as_name(text))


def _check_name(name: str) -> None:
    if not name:
        raise _InvalidValue("is empty, but a name cannot be empty.")
    if len(name.encode()) > MAX_IDENTIFIER_BYTES and UNKNOWN not in name:
        raise _InvalidValue(f"makes a name longer than {MAX_IDENTIFIER_BYTES} bytes, which PostgreSQL would truncate.")


def _inserted(substitution: Substitution, text: str, insert_as: str) -> str:
    if insert_as == "name":
        _check_name(text)
        return quoted(text)
    if insert_as == "list":
        if not text.strip():
            raise _InvalidValue("is an empty list, which SQL cannot express. Give it an item, or add a run condition.")
        if "'" in (substitution.before, substitution.after):
            raise _InvalidValue("is a list next to a string, so the two would merge. Put a comma between them.")
        return ", ".join("'" + _double(item.strip(), "'") + "'" for item in text.split(","))
    # An open quote would turn the values that follow into code.
    if any(token.kind == "unclosed" for token in tokenize(text, structure_only=True)):
        raise _InvalidValue("is inserted as SQL, but leaves a quote or comment open. Close it.")
    return text + "\n" if "--" in text else text


def _separate(code: str, substitution: Substitution, text: str) -> str:
    """Add a space where the text could merge with its neighbour, as `e` would with a following quote."""
    before, after = code[substitution.start - 1 : substitution.start], code[substitution.end : substitution.end + 1]
    opens_layer = not substitution.before or (substitution.before == "%" and "%" in substitution.doubled)
    left = "" if before in _SEPARATORS or (opens_layer and before != '"') else " "
    return left + text + ("" if after in _SEPARATORS else " ")
