"""Writing an export as a workbook. The cells of a column all have one type, so that SUM and sorting skip none."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from workspaces.errors import Refusal
from workspaces.exports.inspection import Batches, DigitCounts, inspected
from workspaces.exports.results import QueryDescription, is_number
from workspaces.files.options import MAX_SHEET_ROWS, ROWS_PROPERTY

MAX_CELL_CHARACTERS = 32_767
CELL_MARKUP_BYTES = 50
EXACT_DIGITS = 15
MAX_EXPONENT = 307
DATE_FORMATS = {"date": "yyyy-mm-dd", "timestamp": "yyyy-mm-dd hh:mm:ss"}
UNIX_EPOCH_DAY = 25_569
DAY_SECONDS = 86_400
WHOLE_SECONDS = r"^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?$"
FIRST_MONTH = "1900-03"
"""The first month that is written as dates. Spreadsheet programs disagree about earlier days."""

CellWriter = Callable[[int, int, Any], int]
"""A function that writes a value at a row and column, and returns 0 if the value fits."""


@dataclass
class Column:
    type: str
    fits_type: bool = True
    digits: DigitCounts = field(default_factory=DigitCounts)

    def add(self, texts: pa.Array) -> None:
        if self.type in DATE_FORMATS:
            fits = pc.and_(pc.match_substring_regex(texts, WHOLE_SECONDS), pc.greater(texts, FIRST_MONTH))
            self.fits_type &= not fits.false_count
        elif self.type.startswith("float"):
            self.fits_type &= not pc.less(pc.abs(texts.cast(pa.float64())), 10.0**MAX_EXPONENT).false_count
        elif is_number(self.type):
            self.digits.add(texts)
            # Long whole numbers are usually identifiers, which must keep every digit. Decimals are rounded.
            limit = MAX_EXPONENT if self.digits.scale else EXACT_DIGITS
            self.fits_type = self.digits.is_finite and self.digits.whole <= limit

    def cells(self, texts: pa.Array) -> list[Any]:
        """Convert a whole batch to cell values. This is much faster than XlsxWriter's conversion of each cell."""
        values = texts
        if self.type == "bool":
            values = pc.equal(texts, "t")
        elif self.fits_type and self.type in DATE_FORMATS:
            seconds = texts.cast(pa.timestamp("s")).cast(pa.int64())
            values = pc.divide(pc.add(seconds, UNIX_EPOCH_DAY * DAY_SECONDS), float(DAY_SECONDS))
        elif self.fits_type and is_number(self.type):
            values = texts.cast(pa.float64())
        return list(values.to_pylist())

    def cell_writer(self, book: Any, sheet: Any) -> CellWriter:
        if self.type == "bool":
            return partial(sheet.write_boolean)
        if self.fits_type and self.type in DATE_FORMATS:
            return partial(sheet.write_number, cell_format=book.add_format({"num_format": DATE_FORMATS[self.type]}))
        return partial(sheet.write_number) if self.fits_type and is_number(self.type) else partial(_write_text, sheet)


def write_xlsx(file: IO[bytes], described: QueryDescription, batches: Batches) -> None:
    columns, count = list(map(Column, described.types)), 0

    def inspect(batch: list[pa.Array]) -> None:
        nonlocal count
        if (count := count + len(batch[0])) > MAX_SHEET_ROWS:
            raise Refusal(
                f"A sheet can contain {MAX_SHEET_ROWS:,} rows below its header, and there are more. Use CSV or Parquet."
            )
        for column, texts in zip(columns, batch, strict=True):
            column.add(texts)

    with (
        inspected(batches, len(columns), inspect, CELL_MARKUP_BYTES) as texts,
        TemporaryDirectory(prefix="tierflow-") as folder,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book,
    ):
        sheet = book.add_worksheet("Rows")
        sheet.freeze_panes(1, 0)
        for index, (name, column_type) in enumerate(zip(described.names, described.types, strict=True)):
            sheet.set_column(index, index, max(len(name) + 2, 24 if column_type.startswith("timestamp") else 12))
            _write_text(sheet, 0, index, name)
        rows = (row for batch in texts for row in zip(*map(Column.cells, columns, batch), strict=True))
        _write_rows(described.names, [column.cell_writer(book, sheet) for column in columns], rows)
        book.set_custom_property(ROWS_PROPERTY, str(count))


def _write_rows(names: list[str], writers: list[CellWriter], rows: Iterable[tuple[Any, ...]]) -> None:
    for row, values in enumerate(rows, 1):
        for column, value in enumerate(values):
            if value is not None and writers[column](row, column, value):
                raise Refusal(
                    f"Row {row + 1}, column {names[column]} does not fit a sheet, whose cells "
                    f"can contain {MAX_CELL_CHARACTERS:,} characters. Use CSV or Parquet."
                )


def _write_text(sheet: Any, row: int, column: int, text: str) -> Any:
    # XlsxWriter would treat such a text as its own markup and write it unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)
