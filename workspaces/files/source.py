"""What every format's reader gives: a header, and batches of cells as text."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.files.options import ReadOptions, Unreadable


@dataclass
class Batch:
    columns: list[pa.Array]
    rows: pa.Array
    """Each row's number, as a spreadsheet shows it."""
    done: float
    """The share of the file that has been read."""
    numbers: dict[int, pa.Array] = field(default_factory=dict)
    """By column, the cells that the file holds as numbers, so that their point is surely a decimal point."""

    def only(self, keep: pa.Array) -> "Batch":
        numbers = {index: mask.filter(keep) for index, mask in self.numbers.items()}
        return Batch([column.filter(keep) for column in self.columns], self.rows.filter(keep), self.done, numbers)


class Source(ABC):
    format: str
    name: str
    header: list[str]
    """An empty text stands for a column with no name."""
    options: ReadOptions
    """As given, completed with what was worked out."""
    sheets: tuple[str, ...] = ()
    declared_types: tuple[str, ...] = ()
    suggests_point = False
    """Whether the way in which the file was saved speaks for a decimal point."""
    temporary_file: IO[bytes] | None = None
    """What it reads, if it was compressed. That is deleted when the source is let go."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """The rows below the header, without blank ones. Each call starts over."""

    def place(self, row: int) -> str:
        return f"row {row}"

    def fault(self, row: int, problem: str, column: str = "", option: str = "") -> Unreadable:
        where = f"{self.name}, {self.place(row)}" + (f", column {column}" if column else "")
        return Unreadable(f"{where}: {problem}", option)


def filled_rows(columns: list[pa.Array]) -> pa.Array | None:
    """Which rows hold anything, or None if all do."""
    if any(column.null_count == 0 for column in columns):
        return None
    filled = reduce(pc.or_, map(pc.is_valid, columns))
    return filled if filled.false_count else None


def first_true(mask: pa.Array) -> int:
    return int(pc.index(mask, True).as_py())


def without(texts: pa.Array, null: str) -> pa.Array:
    return pc.if_else(pc.equal(texts, null), None, texts)
