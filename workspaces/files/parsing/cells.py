"""The base class of all file readers, which provide a header and batches of cells as text."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.files.options import ReadOptions, UnreadableFile
from workspaces.files.parsing.header_names import match_names, plain_names
from workspaces.files.parsing.totals import is_total
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted


class RowError(NamedTuple):
    """A row or cell that cannot be read. It is an error unless the options leave it out."""

    row: int
    problem: str
    option: str = ""
    column: int | None = None


@dataclass
class Batch:
    columns: list[pa.Array]
    rows: pa.Array
    """Each row's number, as a spreadsheet shows it."""
    done: float
    """The share of the file that has been read."""
    numbers: dict[int, pa.Array] = field(default_factory=dict)
    """Masks, by column, of the cells that the file stores as numbers. Their point is always a decimal point."""
    errors: list[RowError] = field(default_factory=list)

    def only(self, keep: pa.Array) -> "Batch":
        numbers = {index: mask.filter(keep) for index, mask in self.numbers.items()}
        columns = [column.filter(keep) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows.filter(keep), numbers=numbers)


class Source(ABC):
    """An open file. Each format's subclass sets the header and implements `_read`."""

    format: str
    name: str
    header: list[str]
    """The column names. A column that has no name, or is ignored, has an empty string."""
    options: ReadOptions
    """The user's options, completed with the detected values."""
    sheets: tuple[str, ...] = ()
    declared_types: tuple[str, ...] = ()
    usual_decimal = ""
    """The decimal mark that is customary with the file's separator."""
    is_export = False
    """Whether Tierflow wrote the file, so that every value is meant exactly as written."""
    float_columns: frozenset[int] = frozenset()
    """The columns whose stored numbers are binary, and so may be slightly off."""
    totals_rows: tuple[int, ...] = ()
    """Rows that the reader leaves out. They still count for `skip_last`."""
    rejects_repeated_header = False
    """Whether a row that repeats the header is an error."""
    temporary_file: IO[bytes] | None = None
    """The decompressed copy of a compressed file. It is deleted when the source is garbage-collected."""
    ignored: frozenset[int] = frozenset()
    """The positions of the columns that the options leave out. They look like columns with no name and no values."""
    remarks: tuple[str, ...] = ()
    """Notes on anything that the reader did and the user may not expect."""

    @abstractmethod
    def _read(self) -> Iterator[Batch]:
        """Yield all non-blank rows below the header."""

    def _read_typed(self, column_types: Mapping[int, str]) -> Iterator[Batch]:
        """Yield the same rows. Values that already have their column's type need not become text."""
        return self._read()

    def batches(self) -> Iterator[Batch]:
        """Yield the rows to load. Each call starts from the beginning."""
        return self._selected(self._read())

    def typed_batches(self, column_types: Mapping[int, str]) -> Iterator[Batch]:
        return self._selected(self._read_typed(column_types))

    def _selected(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        end = self._skipped_rows[0] if self._skipped_rows else None
        last = None
        for batch in batches:
            found = (*batch.errors, *self._repeated_header(batch))
            errors = [each for each in found if each.column not in self.ignored and (not end or each.row < end)]
            if errors:
                row, problem, option, column = min(errors, key=lambda error: error.row)
                raise self.error_at(row, problem, "" if column is None else self.label(column), option)
            for index in self.ignored:
                batch.columns[index] = pa.nulls(len(batch.rows), pa.string())
            yield batch.only(pc.less(batch.rows, end)) if end else batch
            last = batch if len(batch.rows) else last
        if last and self.options.skip_last is None and not (self.is_export or self.declared_types or self.totals_rows):
            self._refuse_total(last)

    def _refuse_total(self, last: Batch) -> None:
        if is_total([column[-1].as_py() for column in last.columns], (batch.columns for batch in self._read())):
            problem = (
                f"it is the total of the rows above. Use {option('skip_last', 1)} to leave it out, or 0 to keep it."
            )
            raise self.error_at(last.rows[-1].as_py(), problem, option="skip_last")

    def _repeated_header(self, batch: Batch) -> Iterator[RowError]:
        """Find a row that repeats the header, as in concatenated files. Text columns would accept it as data."""
        named = [index for index, header in enumerate(self.header) if header]
        if not self.rejects_repeated_header or len(named) < 2:
            return
        same = pa.scalar(True)
        for index in named:
            same = pc.and_(same, pc.equal(batch.columns[index], self.header[index]))
            if not same.true_count:
                return
        remedy = option("header_row", self.options.header_row or "")
        problem = f"it repeats the header. Remove it, or use {remedy} to load it as data."
        yield RowError(batch.rows[first_true(same)].as_py(), problem, "header_row")

    @cached_property
    def _skipped_rows(self) -> list[int]:
        """Return the numbers of the rows that `skip_last` leaves out. This takes one more pass over the file."""
        last: list[int] = []
        if count := self.options.skip_last:
            last = list(self.totals_rows)
            for batch in self._read():
                last = sorted({*last, *batch.rows[-count:].to_pylist(), *(each.row for each in batch.errors)})[-count:]
        return last

    def ignore_columns(self) -> None:
        """Hide the ignored columns. They may be absent, so that one command works for every month's file."""
        names, ignored = plain_names(self.header), set()
        for wanted in self.options.ignore_column:
            found = [index for index, pair in enumerate(zip(self.header, names, strict=True)) if wanted in pair]
            found = found or [self.header.index(each) for each in match_names([wanted], self.header).values()]
            ignored.update(found)
            self.remarks += (
                f"The column {wanted} was left out." if found else f"It has no column {wanted} to ignore.",
            )
        self.ignored = frozenset(ignored)
        self.header = ["" if index in ignored else header for index, header in enumerate(self.header)]

    def notes(self) -> list[str]:
        """Return notes for the load's report on what was guessed or left out."""
        lines = []
        if not (self.options.encoding or "utf").lower().startswith("utf"):
            lines.append(f"Its text was read as {self.options.encoding}.")
        if (self.options.header_row or 1) > 1 and not self.options.no_header:
            lines.append(f"Its header is in row {self.options.header_row}. The rows above it were left out.")
        if skipped := self._skipped_rows:
            lines.append(f"Left out {counted(len(skipped), 'row')} at its end, from row {skipped[0]} on.")
        return [*lines, *self.remarks]

    def label(self, index: int) -> str:
        return self.header[index] or f"number {index + 1}"

    def locate(self, row: int) -> str:
        return f"row {row}"

    def error_at(self, row: int, problem: str, column: str = "", option: str = "") -> UnreadableFile:
        where = f"{self.name}, {self.locate(row)}" + (f", column {column}" if column else "")
        return UnreadableFile(f"{where}: {problem}", option)


def filled_rows(columns: list[pa.Array]) -> pa.Array | None:
    """Return a mask of the rows that contain a value, or None if all do."""
    if any(column.null_count == 0 for column in columns):
        return None
    filled = reduce(pc.or_, map(pc.is_valid, columns))
    return filled if filled.false_count else None


def first_true(mask: pa.Array) -> int:
    return int(pc.index(mask, True).as_py())


def with_nulls(texts: pa.Array, null: str) -> pa.Array:
    """Replace the null marker with NULL."""
    return pc.if_else(pc.equal(texts, null), None, texts)
