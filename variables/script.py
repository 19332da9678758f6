"""Types and helpers shared by value substitution in Python and Shell scripts."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from variables.placeholders import Placeholder, Value, ValueRefused, position
from variables.query_values import QueryValues


@dataclass(frozen=True)
class Script:
    """A script with its values, ready for the sandbox."""

    source: str
    """Bash's input, or the lines that Python's tracebacks quote. The line numbers are the author's."""
    payload: bytes = field(repr=False)
    """The data that carries the values: Python's compiled code, or bash's variables as `name NUL value NUL`."""
    shown: str
    """The code as it ran, for the run's record, with secrets hidden."""
    queried: QueryValues


def unix_lines(code: str) -> str:
    return code.replace("\r\n", "\n").replace("\r", "\n")


def refused(code: str, placeholder: Placeholder, reason: str) -> ValueRefused:
    """Return the error for a refused value.

    `reason` completes a sentence about the parameter. It must never quote the value, which may be a secret.
    """
    return ValueRefused(f"The parameter {placeholder.name} ({position(code, placeholder.start)}) {reason}")


def text_of(code: str, placeholder: Placeholder, values: Mapping[str, Value]) -> str:
    text = values[placeholder.name].text
    if text is None:
        raise refused(code, placeholder, "has no value yet.")
    return text
