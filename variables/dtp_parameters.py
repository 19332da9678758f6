"""Checks a value against the declaration of its DTP parameter."""

import re
from collections.abc import Sequence
from datetime import date

from variables.placeholders import NUMBER
from workspaces.errors import Refusal
from workspaces.warehouse.names import UNSTORABLE

MAX_VALUE_BYTES = 64 * 1024


def is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return bool(re.fullmatch(r"[0-9-]+", text))


def check_storable(name: str, text: str) -> None:
    if UNSTORABLE.search(text):
        raise Refusal(f"The value of {name} contains a NUL character or bytes that are not valid text. Remove them.")
    if len(text.encode()) > MAX_VALUE_BYTES:
        raise Refusal(f"The value of {name} has {len(text.encode()):,} bytes. The limit is 64 KiB.")


def check_value(name: str, text: str, kind: str, choices: Sequence[str]) -> None:
    check_storable(name, text)
    if choices and text not in choices:
        raise Refusal(f"The parameter {name} cannot be {text!r}. Choose one of: {', '.join(choices)}.")
    if kind == "number" and not NUMBER.fullmatch(text):
        raise Refusal(f"The parameter {name} takes a number such as 12.5, not {text!r}.")
    if kind == "date" and not is_date(text):
        raise Refusal(f"The parameter {name} takes a date such as 2026-03-31, not {text!r}.")
