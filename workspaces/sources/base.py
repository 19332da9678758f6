"""What a source outside Tierflow provides, so that its rows can be staged and previewed."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from datetime import date, time
from decimal import Decimal
from typing import NamedTuple

from workspaces.errors import Refusal

PREVIEW_ROWS = 20

Row = tuple[str | None, ...]
Bindable = str | int | Decimal | date | time


class Argument(NamedTuple):
    """A value that a query shows as a literal at `[start:end]`. A driver sends it apart from the query's text."""

    start: int
    end: int
    value: Bindable


class Preview(NamedTuple):
    columns: dict[str, str]
    rows: list[Row]


class SourceError(Refusal):
    """An error of the source, as opposed to one of the local database, which is in use at the same time."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position
        """The offset in the query, counted from 0."""


class Source(ABC):
    """An open source of rows. `describe` is called first. Methods raise a SourceError if the source fails."""

    @abstractmethod
    def describe(self) -> list[tuple[str, str]]:
        """Return the name and the PostgreSQL type of each column."""

    @abstractmethod
    def batches(self) -> Generator[bytes, None, None]:
        """Stream all rows in batches of bounded size, in the text format of PostgreSQL's COPY."""

    @abstractmethod
    def first_rows(self, count: int) -> list[Row]:
        """Return the first rows as text, without reading the rest."""

    @abstractmethod
    def cancel(self) -> None:
        """Make the call in progress raise, even if the other side is silent. Another thread calls this."""

    @abstractmethod
    def close(self) -> None: ...
