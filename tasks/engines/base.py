"""The interface between an operation and the engine that runs its query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, Protocol

from tasks.transaction.statements import FilledCode, Fragment


@dataclass(frozen=True, slots=True)
class Result:
    """The rows of an author's query, as a SELECT that PostgreSQL can run in the activity's transaction."""

    select: Sequence[Fragment]
    column_names: Callable[[], Sequence[str]]
    """This is a function because finding the names can take a round trip."""
    large_sources: Sequence[str] = ()
    """The tables whose size decides whether the SELECT needs a parallel plan."""


class Engine(Protocol):
    def run(self, query: FilledCode, limit: int | None = None) -> Result:
        """Return the query's rows as a SELECT. An engine outside PostgreSQL first writes them to a temporary table.

        The engine may leave out the rows after the first `limit`.
        """

    def write_parquet(self, query: FilledCode, file: IO[bytes]) -> int | None:
        """Write the query's rows as Parquet and return their number, or return None to leave that to the caller."""
