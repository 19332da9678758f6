"""The difference between two texts, for components/diff.html."""

from dataclasses import dataclass
from difflib import SequenceMatcher

CONTEXT_LINES = 3


@dataclass(frozen=True)
class Line:
    kind: str
    text: str
    old_number: int | None = None
    new_number: int | None = None


def difference(old: str, new: str) -> list[list[Line]]:
    """Return each group of changed lines with its context lines. Equal texts have no groups."""
    before, after = old.splitlines(), new.splitlines()
    return [
        [line for change in group for line in _lines(before, after, *change)]
        for group in SequenceMatcher(None, before, after).get_grouped_opcodes(CONTEXT_LINES)
    ]


def _lines(old: list[str], new: list[str], kind: str, start: int, end: int, new_start: int, new_end: int) -> list[Line]:
    if kind == "equal":
        return [Line("same", old[at], at + 1, at - start + new_start + 1) for at in range(start, end)]
    removed = [Line("removed", old[at], old_number=at + 1) for at in range(start, end)]
    return removed + [Line("added", new[at], new_number=at + 1) for at in range(new_start, new_end)]
