"""What a script needs from the activity that runs it."""

from collections.abc import Sequence
from typing import Protocol


class Result(Protocol):
    columns: list[tuple[str, str]]
    """Each column's name and PostgreSQL type name, such as int4 or _text."""

    def fetch(self, count: int) -> list[tuple[str | None, ...]]:
        """Return up to `count` rows in PostgreSQL's text format, or an empty list at the end."""

    def close(self) -> None: ...


class Host(Protocol):
    """The activity, as a script uses it. Only the script's thread calls it, and any exception ends the script."""

    def query(self, sql: str) -> Result:
        """Open a cursor in the activity's transaction. Several may be open at once."""

    def json_columns(self) -> list[str]:
        """Return the names of the target's jsonb columns."""

    def write(self, columns: Sequence[str], rows: bytes) -> None:
        """Append one batch to the target. The rows are in the text format of COPY."""

    def setv(self, name: str, value: str | None) -> None: ...

    def log(self, text: str) -> None:
        """Receive the script's standard output and standard error, in order and not yet masked."""

    def is_stopped(self) -> bool:
        """Return whether the activity was cancelled or has timed out."""
