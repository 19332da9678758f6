"""The interface between an operation and the engine that runs its query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from tasks.transaction.statements import FilledCode, Fragment


@dataclass(frozen=True, slots=True)
class Result:
    """The rows of an author's query, as a SELECT that PostgreSQL can run in the activity's transaction."""

    select: Sequence[Fragment]
    column_names: Callable[[], Sequence[str]]
    """A function, because finding the names can take a round trip."""
    large_sources: Sequence[str] = ()
    """The tables whose size decides whether the SELECT deserves a parallel plan."""


class Engine(Protocol):
    def run(self, query: FilledCode) -> Result:
        """An engine outside PostgreSQL writes the rows to a temporary table, and selects from that."""
