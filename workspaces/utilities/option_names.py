"""Naming an option in a message in the way that its reader enters it: as a flag, an API field or a form field."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Interface = Literal["command", "api", "page"]

LABELS = {
    "skip_last": "Rows to skip at the end",
    "ignore_column": "Columns to ignore",
    "decimal": "Decimal mark",
    "null": "Missing value",
    "timezone": "Time zone",
    "replace_by": "Columns that must match",
}
"""The labels of form fields that differ from their option's name."""

# Errors that a worker stores are read on pages, so pages are the default.
_interface: ContextVar[Interface] = ContextVar("interface", default="page")


@contextmanager
def messages_for(interface: Interface) -> Iterator[None]:
    """Make `option` use this interface's spelling inside the block."""
    token = _interface.set(interface)
    try:
        yield
    finally:
        _interface.reset(token)


def option(name: str, value: str | int = "", *, label: str = "") -> str:
    """Return the option as `--date-order dmy`, `date_order=dmy` or `“Date order” = dmy`.

    Pass True as the value of a switch. Pass `label` for an option whose label depends on the form.
    """
    text = "" if value is True else str(value)
    match _interface.get():
        case "command":
            return f"--{name.replace('_', '-')}" + (f" {shlex.quote(text)}" if text else "")
        case "api":
            return f"{name}={text or 'true'}" if value != "" else name
        case "page":
            label = label or LABELS.get(name) or name.replace("_", " ").capitalize()
            return f"“{label}”" + (f" = {text}" if text else "")
