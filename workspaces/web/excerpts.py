"""The line of a text in which a search found something."""

import re
from typing import NamedTuple

BEFORE, AFTER = 50, 120


class Excerpt(NamedTuple):
    line: int
    before: str
    match: str
    after: str


def excerpt_of(text: str, wanted: str) -> Excerpt | None:
    """Return the first match, ignoring case, with its line's number and the text around it."""
    if not (found := re.search(re.escape(wanted), text, re.IGNORECASE)):
        return None
    start, end = found.span()
    before = text[text.rfind("\n", 0, start) + 1 : start].lstrip()
    after = text[end : end + AFTER].partition("\n")[0]
    return Excerpt(text.count("\n", 0, start) + 1, "…" * (len(before) > BEFORE) + before[-BEFORE:], found[0], after)
