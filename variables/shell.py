"""Substitutes values into bash code. Each placeholder becomes a variable whose value is passed separately."""

import re
import shlex
from collections.abc import Container, Mapping
from contextlib import suppress

from variables.bash.commands import CommandReader
from variables.bash.data_flow import restrict_places
from variables.bash.places import Place, Quoting
from variables.masking import MASK
from variables.placeholders import Value, apply_edits, names_of, scan
from variables.query_values import QueryValues
from variables.script import Script, refused, text_of, unix_lines
from workspaces.errors import Refusal
from workspaces.warehouse.names import UNSTORABLE

_REFERENCES: dict[Quoting, str] = {
    "bare": '"${%s}"',
    "double": "${%s}",
    "heredoc": "${%s}",
    "single": "'\"${%s}\"'",
    "ansi": "'\"${%s}\"$'",
}
_ESCAPED: dict[Quoting, str] = {"double": r'[\\$`"]', "heredoc": r"[\\$`]", "ansi": r"[\\']"}


def find_names(code: str, listed: Container[str] = ()) -> list[str]:
    """Return the parameters that the code uses, in order of appearance."""
    code = unix_lines(code)
    reader = CommandReader(code, scan(code, listed))
    with suppress(Refusal):
        _read(reader)
    return names_of(place.placeholder for place in reader.places)


def fill(code: str, values: Mapping[str, Value]) -> Script:
    """Return the script with its values. A placeholder without a value is left unchanged."""
    code = unix_lines(code)
    reader = CommandReader(code, (found for found in scan(code, values) if found.name in values))
    _read(reader)
    restrict_places(reader)
    run, shown, texts = list(reader.edits), list(reader.edits), {}
    queried = QueryValues(values)
    for place in reader.places:
        found = place.placeholder
        text, variable = _checked_text(code, place, values), f"_tierflow_{place.use}_{found.name}"
        texts[variable] = _delivered(text, place, queried)
        spelling = _spelling(text, place.quoting, after=code[found.start - 1])
        reference = spelling if place.quoting == "number" else _REFERENCES[place.quoting] % variable
        run.append((found.start, found.end, reference))
        shown.append((found.start, found.end, MASK if values[found.name].secret else spelling))
    payload = "".join(f"{variable}\0{text}\0" for variable, text in texts.items())
    return Script(apply_edits(code, run), payload.encode(), apply_edits(code, shown), queried)


def _read(reader: CommandReader) -> None:
    try:
        while reader.placeholders and reader.at < reader.end:
            reader.read_commands()
    except RecursionError:
        raise Refusal("The shell code is nested too deeply. Split its longest command.") from None


def _delivered(text: str, place: Place, queried: QueryValues) -> str:
    if place.use == "sql":
        return queried.stand_in(place.placeholder.name)
    if place.use == "format":
        # A leading hyphen would be an option.
        return text.replace("\\", "\\\\").replace("%", "%%").replace("-", r"\055")
    return text


def _checked_text(code: str, place: Place, values: Mapping[str, Value]) -> str:
    text = text_of(code, place.placeholder, values)
    if UNSTORABLE.search(text):
        raise refused(code, place.placeholder, "contains a NUL or an invalid character, which bash cannot accept.")
    for rule in place.rules:
        if not rule.allows(text):
            raise refused(code, place.placeholder, rule.reason)
    return text


def _spelling(text: str, quoting: Quoting, after: str) -> str:
    """Return the value as an author would type it with this quoting."""
    match quoting:
        case "number":
            # Without the space, a sign would join the operator before it: x--1, ${text:-1}.
            return f" {text}" if text[0] in "+-" and after in "+-:" else text
        case "bare":
            return shlex.quote(text)
        case "single":
            return text.replace("'", r"'\''")
        case _:
            return re.sub(_ESCAPED[quoting], r"\\\g<0>", text)
