"""Placeholders in plain text: messages, names of files, and patterns of paths."""

import glob
import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from variables.placeholders import Edit, Value, ValueRefused, apply_edits, names_of, scan
from variables.sql.filled import Filled

FORMS = ("message", "name", "pattern")
FOLDER_SIGNS = re.compile(r"[/\\\x00-\x1f]|^\.\.?$")
ANY_PLACEHOLDER = re.compile(r"\$\{\w+\}|%%\w+%%")


def find_names(text: str, listed: Collection[str]) -> list[str]:
    return names_of(scan(text, listed))


def fill(text: str, values: Mapping[str, Value], form: str) -> Filled:
    """Put in the known values. In a name or a pattern, a value leads to no other folder and has no wildcards."""
    edits = tuple(
        Edit(found.start, found.end, _written(found.name, value, form))
        for found in scan(text, values)
        if (value := values.get(found.name)) and (value.text is not None or value.secret)
    )
    return Filled(apply_edits(text, edits), text, edits)


def _written(name: str, value: Value, form: str) -> str:
    text = value.text or ""
    if form == "message":
        return "***" if value.secret else text
    if value.secret:
        raise ValueRefused(f"${{{name}}} is a secret, and the names of files are visible. Use another parameter.")
    if not text or FOLDER_SIGNS.search(text):
        raise ValueRefused(
            f"${{{name}}} is {text[:80]!r}. In the name of a file, a value cannot be empty, . or .., or contain "
            "/ or \\. Correct the value, or write each folder in the path itself."
        )
    return glob.escape(text) if form == "pattern" else text


def may_become(text: str, filled: str) -> bool:
    """Return whether some values could turn the text into `filled`."""
    return fnmatchcase(filled, "?*".join(map(glob.escape, ANY_PLACEHOLDER.split(text))))
