"""Errors whose messages are shown to users."""

from collections.abc import Iterable
from difflib import get_close_matches

IF_TAKEN_BACK = "If a share has been taken back, ask an admin of that workspace to share the dataset again."


class Refusal(Exception):
    """A request that Tierflow will not carry out. The message says what is wrong, where, and what to do."""


class Forbidden(Refusal):
    """The user lacks a permission."""


class NotFound(Refusal):
    """The object does not exist, or is hidden from this user."""


class Busy(Refusal):
    """Too much other work is in progress. The same request may succeed later."""

    RETRY_SECONDS = 5


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean …?" with the closest known name, or an empty string if none is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""
