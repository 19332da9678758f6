"""What a value becomes in each kind of place: the SQL rows of "Values stay data"."""

import re
from collections.abc import Mapping

from variables.placeholders import NUMBER, Edit, Value, ValueRefused, apply_edits, position
from variables.sql.lexer import tokenize
from variables.sql.names import as_name
from variables.sql.spots import Place, Spot
from workspaces.warehouse.names import MAX_IDENTIFIER_BYTES, UNSTORABLE, quoted

UNKNOWN = "tierflow_unknown"

_NAME_PART = re.compile(r"\w*")
_INERT = re.compile(r"\w*|[0-9]+(?:[-:. T][0-9]+)*")
# Their grammar takes a signed number, but no parentheses.
_SEQUENCE_OPTIONS = frozenset({"increment", "start", "restart", "minvalue", "maxvalue"})
_SEPARATORS = " \t\r\n(),;[]."
_IMPOSSIBLE = {
    Place.AFTER_ESCAPE: "follows a backslash escape in an E'…' string, so its value cannot arrive exactly. "
    "Double the backslash, or end the string there and join the value with ||.",
    Place.CODED: "stands in a U&, B or X literal, where its value cannot arrive exactly. Use plain quotes.",
    Place.UNCLOSED: "stands in a quote that is never closed. Close it.",
}


class _Unfit(Exception):
    """The end of a sentence that begins with the parameter."""


def render(code: str, spot: Spot, values: Mapping[str, Value]) -> str:
    """The text that replaces a spot."""
    if spot.place is Place.MALFORMED:
        raise ValueRefused(
            f"{code[spot.start : spot.end]} at {position(code, spot.start)} is no parameter: a name has 1 to 32 "
            "letters, digits or underscores. Put a date expression in a Local, and use the Local's name here."
        )
    edits = []
    try:
        for found in spot.placeholders:
            if found.name in values:
                culprit = found
                edits.append(
                    Edit(found.start, found.end, _double(_deliver(code, spot, values[found.name]), spot.doubled))
                )
        text = apply_edits(code, edits, spot.start, spot.end)
        return _finish(code, spot, text) if len(edits) == len(spot.placeholders) else text
    except _Unfit as unfit:
        raise ValueRefused(f"Parameter {culprit.name} at {position(code, culprit.start)} {unfit}") from None


def _double(text: str, characters: str) -> str:
    for character in characters:
        text = text.replace(character, character * 2)
    return text


def _deliver(code: str, spot: Spot, value: Value) -> str:
    if value.secret:
        raise _Unfit("is a secret, which cannot be used in SQL. Use it in a script or a connection.")
    text = UNKNOWN if value.text is None else value.text
    if UNSTORABLE.search(text):
        raise _Unfit("holds a NUL character or invalid Unicode, which PostgreSQL cannot take.")
    if spot.place is Place.STRING:
        return text
    if spot.place in _IMPOSSIBLE:
        raise _Unfit(_IMPOSSIBLE[spot.place])
    if spot.place is Place.QUOTED_NAME:
        return _double(text, '"')
    if spot.place in (Place.CONSTANT, Place.PIECE):
        return _in_doubtful_string(spot, text)
    if value.insert_as and spot.place is not Place.JOINED:
        return _set_apart(code, spot, _inserted(spot, text, value.insert_as))
    if spot.place is Place.BARE:
        return _number(spot, "1" if value.text is None else text)
    if not _NAME_PART.fullmatch(text):
        raise _Unfit("is used as a name or part of one, so its value may hold only letters, digits and underscores.")
    return _word(code, spot, text) if spot.place is Place.NAME else text


def _finish(code: str, spot: Spot, text: str) -> str:
    """Checks a name that was put together from several parts."""
    if spot.place is Place.QUOTED_NAME:
        _check_name(text.replace('""', '"'))
    return _word(code, spot, text) if spot.place is Place.JOINED else text


def _in_doubtful_string(spot: Spot, text: str) -> str:
    if spot.place is Place.PIECE and not _INERT.fullmatch(text):
        raise _Unfit(
            "stands in text that is put together and then run, where only a word, a number or a date is safe. "
            "Pass it with USING, quote_literal() or format()'s %L."
        )
    if any(quote in text for quote in spot.quotes):
        raise _Unfit(
            "stands in quotes inside a dollar-quoted string, and its value holds such a quote. It cannot arrive "
            "exactly both as text and as code: end the string there and join the value with ||."
        )
    return text


def _number(spot: Spot, text: str) -> str:
    if not NUMBER.fullmatch(text):
        raise _Unfit("is not a number. Put quotes around the placeholder, or set Insert as to name, list or sql.")
    # Parentheses keep a sign from making a comment of 1-${x}, and from binding looser than :: or ^.
    plain = (text[0].isdigit() and text[-1].isdigit()) or spot.before in _SEQUENCE_OPTIONS
    return text if plain else f"({text})"


def _word(code: str, spot: Spot, text: str) -> str:
    if text[:1].isdigit() and NUMBER.fullmatch(text):
        return text
    _check_name(text)
    return _set_apart(code, spot, as_name(text))


def _check_name(name: str) -> None:
    if not name:
        raise _Unfit("is empty, and a name cannot be.")
    if len(name.encode()) > MAX_IDENTIFIER_BYTES and UNKNOWN not in name:
        raise _Unfit(f"makes a name longer than {MAX_IDENTIFIER_BYTES} bytes, which PostgreSQL would cut short.")


def _inserted(spot: Spot, text: str, insert_as: str) -> str:
    if insert_as == "name":
        _check_name(text)
        return quoted(text)
    if insert_as == "list":
        if not text.strip():
            raise _Unfit("is an empty list, which SQL cannot express. Give it an item, or add a run condition.")
        if "'" in (spot.before, spot.after):
            raise _Unfit("is a list next to a string, which it would run into. Put a comma between them.")
        return ", ".join("'" + _double(item.strip(), "'") + "'" for item in text.split(","))
    # An open quote would turn the values that follow into code.
    if any(token.kind == "unclosed" for token in tokenize(text, structure_only=True)):
        raise _Unfit("is inserted as SQL, but leaves a quote or comment open. Close it.")
    return text + "\n" if "--" in text else text


def _set_apart(code: str, spot: Spot, text: str) -> str:
    """Adds a space where the text could fuse with its neighbour, as e would with a quote that follows."""
    before, after = code[spot.start - 1 : spot.start], code[spot.end : spot.end + 1]
    opens_layer = not spot.before or (spot.before == "%" and "%" in spot.doubled)
    left = "" if before in _SEPARATORS or (opens_layer and before != '"') else " "
    return left + text + ("" if after in _SEPARATORS else " ")
