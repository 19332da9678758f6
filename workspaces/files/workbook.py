"""Reading XLSX."""

import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from workspaces.errors import suggestion
from workspaces.files.header import guess_header, sample_of, sure_header
from workspaces.files.options import MAX_SHEET_ROWS, ROWS_PROPERTY, ReadOptions, Unreadable
from workspaces.files.package import check_packing, check_sheet, check_text
from workspaces.files.source import Batch, Fault, Source, filled_rows, without

BATCH_CELLS = 200_000
# What zipfile and the XML parsers raise for a damaged, encrypted or foreign archive.
DAMAGE = (CalamineError, BadZipFile, zlib.error, ParseError, LookupError, EOFError, RuntimeError, ValueError, OSError)


class Workbook(Source):
    format = "XLSX"

    def __init__(self, path: Path, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        self.name, self.options = name, options
        try:
            check_packing(path, name)
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                self.sheet = book.get_sheet_by_name(self._choose_sheet(book, path), load_merged_cells=False)
                self.exported_rows = exported_rows(book)
        except DAMAGE as error:
            raise Unreadable(f"{name} is no readable XLSX workbook ({error}). Save it as XLSX or CSV.") from None
        rows = sample_of(([spell(cell) or "" for cell in row] for row in self._rows()), options)
        self.header, self.header_row = sure_header(name, rows, guess_header(rows, expected, options), options)
        self.options = replace(options, sheet=self.sheet.name, header_row=self.header_row or None)

    def _choose_sheet(self, book: CalamineWorkbook, path: Path) -> str:
        worksheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        self.sheets = tuple(each.name for each in worksheets)
        if wanted := self.options.sheet:
            names = [name for name in self.sheets if name.casefold() == wanted.casefold()]
            if not names:
                raise SheetUnclear(f"{self.name} has no sheet {wanted}.{suggestion(wanted, self.sheets)}", self.sheets)
        else:
            names = [each.name for each in worksheets if each.visible == SheetVisibleEnum.Visible]
        filled = [name for name in names if check_sheet(path, self.name, name)]
        if len(filled) > 1:
            raise SheetUnclear(f"{self.name} has several sheets with data.", self.sheets)
        if not filled:
            raise Unreadable(f"{self.name} is empty" + (f" in the sheet {wanted}." if wanted else "."), "sheet")
        check_text(path, self.name, filled[0])
        return filled[0]

    def _rows(self) -> Iterator[list[Any]]:
        """From the sheet's first row, and from the first column that is used."""
        return self.sheet.iter_rows(preserve_errors=True, empty_as_none=True) if self.sheet.height else iter(())

    def place(self, row: int) -> str:
        return f"sheet {self.sheet.name}, row {row}"

    def _read(self) -> Iterator[Batch]:
        unwritten = repeat([None] * len(self.header), self.exported_rows + 1 - self.sheet.height)
        remaining, row = islice(chain(self._rows(), unwritten), self.header_row, None), self.header_row + 1
        while rows := list(islice(remaining, BATCH_CELLS // len(self.header) + 1)):
            done = min(1, (row + len(rows)) / (self.sheet.total_height + 1))
            batch = Batch([], pa.arange(row, row + len(rows)), done)
            columns = list(zip(*rows, strict=True))
            for index, cells in enumerate(columns):
                kinds = set(map(type, cells))
                if CellError in kinds:
                    batch.faults += self._errors(cells, index, row)
                if kinds & {float, int}:
                    batch.numbers[index] = pa.array([type(cell) in (float, int) for cell in cells])
                batch.columns.append(pa.array(map(spell, cells), pa.string(), size=len(cells)))
            filled = None if self.exported_rows else filled_rows(batch.columns)
            if self.options.null:
                batch.columns = [without(column, self.options.null) for column in batch.columns]
            yield batch if filled is None else batch.only(filled)
            row += len(rows)

    def _errors(self, cells: tuple[Any, ...], index: int, first_row: int) -> Iterator[Fault]:
        for row, cell in enumerate(cells, first_row):
            if isinstance(cell, CellError) and cell.value != self.options.null:
                problem = f"the cell shows the error {cell.value}. Mend it, or give --null '{cell.value}'."
                yield Fault(row, problem, "null", index)


def exported_rows(book: CalamineWorkbook) -> int:
    """Of an export that nobody has saved since, or else 0. Its blank rows are rows of NULLs."""
    properties = book.workbook_properties
    noted = properties.custom_properties.get(ROWS_PROPERTY, "")
    return min(int(noted), MAX_SHEET_ROWS) if noted.isdecimal() and properties.created == properties.modified else 0


class SheetUnclear(Unreadable):
    def __init__(self, problem: str, sheets: tuple[str, ...]) -> None:
        super().__init__(f"{problem} Choose one with --sheet: {', '.join(sheets)}.", "sheet")
        self.sheets = sheets


def spell(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        # Spreadsheets show 15 digits. Those beyond are binary noise, as in 0.1 + 0.2.
        text = f"{cell:.15g}"
        return f"{Decimal(text):f}" if "e" in text else text
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{round(seconds, 3):02g}"
    return cell.value if isinstance(cell, CellError) else str(cell)
