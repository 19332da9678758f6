"""What a script needs from the activity that runs it."""

from collections.abc import Sequence
from typing import Protocol


class Result(Protocol):
    columns: list[tuple[str, str]]
    """Each column's name and PostgreSQL type name, such as int4 or _text."""

    def fetch(self, count: int) -> list[tuple[str | None, ...]]:
        """Up to that many rows as PostgreSQL's text, and none at the end."""

    def close(self) -> None: ...


class Host(Protocol):
    """Called only from the thread that runs the script. Whatever it raises ends the script."""

    def query(self, sql: str) -> Result:
        """Opens a cursor in the activity's transaction. Several may be open at once."""

    def json_columns(self) -> list[str]:
        """The names of the target's jsonb columns."""

    def write(self, columns: Sequence[str], rows: bytes) -> None:
        """Appends one batch to the target. The rows are in the text format of COPY."""

    def setv(self, name: str, value: str | None) -> None: ...

    def log(self, text: str) -> None:
        """Standard output and standard error as they come, in order, not yet masked."""

    def is_stopped(self) -> bool:
        """Whether the activity was cancelled or has timed out."""
