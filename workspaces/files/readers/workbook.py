"""Reading XLSX."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain, islice, repeat
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from workspaces.errors import suggestion
from workspaces.files.options import MAX_SHEET_ROWS, ROWS_PROPERTY, ReadOptions, UnreadableFile
from workspaces.files.parsing.cells import Batch, RowError, Source, filled_rows, with_nulls
from workspaces.files.readers.header import confirm_header, guess_header, sample_of
from workspaces.files.readers.workbook_archive import Sheet, WorkbookArchive
from workspaces.files.readers.worksheet import NOT_CALCULATED, SheetSummary
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted

BATCH_CELLS = 200_000
# The errors that zipfile and the XML parsers raise for a damaged, encrypted or unsupported archive.
READ_ERRORS = (
    CalamineError,
    BadZipFile,
    zlib.error,
    ParseError,
    LookupError,
    EOFError,
    RuntimeError,
    ValueError,
    OSError,
)
NOISE = re.compile(r"-?(?:[1-9]\d*\.|0\.0*+)(\d*?)(?:0{7}|9{7})")


class Workbook(Source):
    format = "XLSX"

    def __init__(self, path: Path, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        self.name, self.options = name, options
        try:
            with ZipFile(path) as zip_file:
                self._open(WorkbookArchive(zip_file, name))
        except READ_ERRORS as error:
            raise UnreadableFile(f"{name} is not a readable XLSX workbook ({error}). Save it as XLSX or CSV.") from None
        rows = sample_of(([cell_text(cell) or "" for cell in row] for row in self._rows()), options)
        self.header, self.header_row = confirm_header(name, rows, guess_header(rows, expected, options), options)
        if NOT_CALCULATED in self.header:
            raise self.error_at(self.header_row, _explain(NOT_CALCULATED)[0])
        self.options = replace(options, sheet=self.sheet_name, header_row=self.header_row or None)
        self.rejects_repeated_header = not (self.is_export or options.header_row)
        self.float_columns = frozenset(() if self.is_export else range(len(self.header)))
        if merged := [rows for rows, _ in self.merged if rows.start > self.header_row]:
            self.remarks += (
                f"It has merged cells, first in row {merged[0].start}. A text or date was repeated in each of their "
                "rows, and a number was loaded once.",
            )

    def _open(self, archive: WorkbookArchive) -> None:
        sheet, found = self._choose_sheet(archive)
        with NamedTemporaryFile(prefix="tierflow-", suffix=".xlsx") as copy:
            archive.copy(sheet, found, copy)
            with CalamineWorkbook.from_path(copy.name) as book:
                self.cells = book.get_sheet_by_index(0, load_merged_cells=True)
        self.sheet_name, self.totals = sheet.name, list(archive.totals(sheet))
        self.totals_rows = tuple(each.row for each in self.totals)
        self.merged = [
            (range(top + 1, bottom + 2), left)
            for (top, left), (bottom, _) in sorted(self.cells.merged_cell_ranges)
            if top < bottom
        ]
        """The rows and the first column of each merged cell that spans several rows."""
        # In an export that has not been saved again, blank rows are rows of NULLs.
        noted = archive.custom_property(ROWS_PROPERTY)
        self.exported_rows = min(int(noted), MAX_SHEET_ROWS) if noted.isdecimal() else 0
        self.is_export = bool(self.exported_rows)
        self.remarks += tuple(f"Row {row} is a table's totals row, and was left out." for row in self.totals_rows)
        if found.hidden_rows:
            self.remarks += (f"The sheet has {counted(found.hidden_rows, 'hidden row')}. Hidden rows are read too.",)

    def _choose_sheet(self, archive: WorkbookArchive) -> tuple[Sheet, SheetSummary]:
        self.sheets = tuple(each.name for each in archive.sheets)
        if wanted := self.options.sheet:
            sheets = [each for each in archive.sheets if each.name.casefold() == wanted.casefold()]
            if not sheets:
                raise SheetChoiceRequired(
                    f"{self.name} has no sheet {wanted}.{suggestion(wanted, self.sheets)}", self.sheets
                )
        else:
            sheets = [each for each in archive.sheets if each.is_visible]
        filled = list(islice(((each, found) for each in sheets if (found := archive.summarize(each)).has_content), 2))
        if len(filled) > 1:
            raise SheetChoiceRequired(f"{self.name} has several sheets with data.", self.sheets)
        if not filled:
            raise UnreadableFile(f"{self.name} is empty" + (f" in the sheet {wanted}." if wanted else "."), "sheet")
        return filled[0]

    def _rows(self, below: int | None = None) -> Iterator[list[Any]]:
        """Yield all rows, starting at the first used column. Fill merged cells down in the rows after `below`."""
        if not self.cells.start:
            return
        first = self.cells.start[1]
        totals: dict[int, list[int]] = defaultdict(list)
        merged = defaultdict(list)
        for number, columns in self.totals:
            totals[number] += [column - first for column in columns if 0 <= column - first < self.cells.width]
        for rows, column in self.merged:
            if below is not None and rows.start > below and 0 <= column - first < self.cells.width:
                merged[rows.start].append((rows.stop, column - first))
        carried: dict[int, tuple[int, Any]] = {}
        for number, row in enumerate(self.cells.iter_rows(preserve_errors=True, empty_as_none=True), 1):
            for stop, index in merged.get(number, ()):
                # Repeating an amount would count it twice.
                carried[index] = (stop, row[index] if isinstance(row[index], str | date) else None)
            for index, (stop, value) in carried.items():
                if number < stop and row[index] is None:
                    row[index] = value
            for index in totals.get(number, ()):
                row[index] = None
            yield row

    def locate(self, row: int) -> str:
        return f"sheet {self.sheet_name}, row {row}"

    def _read(self) -> Iterator[Batch]:
        unwritten = repeat([None] * len(self.header), self.exported_rows + 1 - self.cells.height)
        remaining = islice(chain(self._rows(self.header_row), unwritten), self.header_row, None)
        row = self.header_row + 1
        while rows := list(islice(remaining, BATCH_CELLS // len(self.header) + 1)):
            done = min(1, (row + len(rows)) / (self.cells.total_height + 1))
            batch = Batch([], pa.arange(row, row + len(rows)), done)
            columns = list(zip(*rows, strict=True))
            for index, cells in enumerate(columns):
                kinds = set(map(type, cells))
                if CellError in kinds:
                    batch.errors += self._errors(cells, index, row)
                if kinds & {float, int}:
                    batch.numbers[index] = pa.array([type(cell) in (float, int) for cell in cells])
                batch.columns.append(pa.array(map(cell_text, cells), pa.string(), size=len(cells)))
            filled = None if self.exported_rows else filled_rows(batch.columns)
            if self.options.null:
                batch.columns = [with_nulls(column, self.options.null) for column in batch.columns]
            yield batch if filled is None else batch.only(filled)
            row += len(rows)

    def _errors(self, cells: tuple[Any, ...], index: int, first_row: int) -> Iterator[RowError]:
        for row, cell in enumerate(cells, first_row):
            if isinstance(cell, CellError) and cell.value != self.options.null:
                yield RowError(row, *_explain(cell.value), index)


def _explain(error: str) -> tuple[str, str]:
    """Return the message for an error cell, and the option that can resolve it."""
    if error == NOT_CALCULATED:
        remedy = "Open the workbook in a spreadsheet program, recalculate it and save it again."
        return f"the formula has not been calculated. {remedy}", ""
    return f"the cell shows the error {error}. Correct it, or use {option('null', error)}.", "null"


class SheetChoiceRequired(UnreadableFile):
    def __init__(self, problem: str, sheets: tuple[str, ...]) -> None:
        super().__init__(f"{problem} Choose one with {option('sheet')}: {', '.join(sheets)}.", "sheet")
        self.sheets = sheets


def cell_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        return _decimal(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{round(seconds, 3):02g}"
    return cell.value if isinstance(cell, CellError) else str(cell)


def _decimal(number: float) -> str:
    """Format a float without binary noise. A number with more than 15 digits was computed, not typed."""
    if abs(number) >= 1e13 and re.fullmatch(r"-?\d+\.\d\d?", repr(number)):
        return repr(number)  # Here, 15 digits would cut off the cents.
    text = f"{number:.15g}"
    is_computed = float(text) != number
    text = f"{Decimal(text):f}" if "e" in text else text
    # Subtraction moves the noise into the visible digits: 1234.56 - 1234.5 is 0.05999999999994543.
    if is_computed and (noise := NOISE.match(text)):
        return f"{round(Decimal(text), noise.end(1) - text.index('.')).normalize():f}"
    return text
