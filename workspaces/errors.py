"""The errors that people are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class Refusal(Exception):
    """A request that Tierflow will not carry out. The message says what is wrong, where, and what to do."""


class Forbidden(Refusal):
    """The person lacks a permission."""


class NotFound(Refusal):
    """The thing does not exist, or does not exist for this person."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known name, with a leading space, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""
