"""Writing an export as a workbook. The cells of a column all have one type, so that SUM and sorting skip none."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.utility import xl_range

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
LOCAL_TIME = r"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[.+:\d-]+$"
SHOWN_DECIMALS = 6
MAX_WIDTH = 60
HEADER = {"bold": True, "bg_color": "#E8ECF2", "bottom": 1}
RIGHT = {"align": "right", "indent": 2}
"""The indent keeps a name clear of its filter's button, and numbers clear of the next column."""

CellWriter = Callable[[int, int, Any], int]
"""A function that writes a value at a row and column, and returns 0 if the value fits."""


class Sheet(NamedTuple):
    name: str
    described: QueryDescription
    batches: Batches


@dataclass
class Column:
    type: str
    is_report: bool
    length: int = 0
    fits_type: bool = True
    digits: DigitCounts = field(default_factory=DigitCounts)

    def add(self, texts: pa.Array) -> None:
        self.length = max(self.length, pc.max(pc.utf8_length(texts)).as_py() or 0)
        if self.type in DATE_FORMATS:
            fits = pc.and_(pc.match_substring_regex(texts, WHOLE_SECONDS), pc.greater(texts, FIRST_MONTH))
            self.fits_type &= not fits.false_count
        elif self.type.startswith("float"):
            sizes = pc.abs(texts.cast(pa.float64()))
            self.fits_type &= not pc.less(sizes, 10.0**MAX_EXPONENT).false_count
            self.digits.whole = max(self.digits.whole, len(f"{pc.max(sizes).as_py() or 0:.0f}"))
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

    def number_format(self) -> str | None:
        if not self.fits_type:
            return None
        if self.type in DATE_FORMATS or not (self.is_report and is_number(self.type)):
            return DATE_FORMATS.get(self.type)
        if self.type.startswith("int"):
            # Years and account numbers must not get separators.
            return "0"
        if self.type.startswith("float") or self.digits.scale > SHOWN_DECIMALS:
            return "#,##0.00".ljust(len("#,##0.") + SHOWN_DECIMALS, "#")
        return f"#,##0.{'0' * self.digits.scale}".rstrip(".")

    @property
    def width(self) -> int:
        """Return the width of the values. A number or date that does not fit would be shown as ####."""
        if self.fits_type and self.type in DATE_FORMATS:
            return len(DATE_FORMATS[self.type])
        if self.fits_type and is_number(self.type):
            decimals = SHOWN_DECIMALS if self.type.startswith("float") else min(self.digits.scale, SHOWN_DECIMALS)
            return self.digits.whole * 4 // 3 + decimals + 2
        return max(self.length, len("FALSE")) * 11 // 10

    def cell_writer(self, book: Any, sheet: Any) -> CellWriter:
        if self.type == "bool":
            return partial(sheet.write_boolean)
        if format := self.number_format():
            return partial(sheet.write_number, cell_format=book.add_format({"num_format": format, **RIGHT}))
        return partial(sheet.write_number) if self.is_numeric else partial(_write_text, sheet)

    @property
    def is_numeric(self) -> bool:
        return self.fits_type and (self.type in DATE_FORMATS or is_number(self.type))


def write_xlsx(file: IO[bytes], described: QueryDescription, batches: Batches) -> None:
    write_workbook(file, [Sheet("Rows", described, batches)], is_report=False)


def write_workbook(file: IO[bytes], sheets: Iterable[Sheet], is_report: bool) -> None:
    """Write a workbook. A report is for people: its numbers have formats, and its times are local and in seconds."""
    with (
        TemporaryDirectory(prefix="tierflow-") as folder,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book,
    ):
        counts = [_write_sheet(book, _with_local_times(sheet) if is_report else sheet, is_report) for sheet in sheets]
        if len(counts) == 1:
            book.set_custom_property(ROWS_PROPERTY, str(counts[0]))


def _with_local_times(sheet: Sheet) -> Sheet:
    types = ["timestamp" if kind == "timestamptz" else kind for kind in sheet.described.types]

    def shortened(texts: pa.Array, kind: str) -> pa.Array:
        return pc.replace_substring_regex(texts, LOCAL_TIME, r"\1") if kind == "timestamp" else texts

    batches = (list(map(shortened, batch, types)) for batch in sheet.batches)
    return Sheet(sheet.name, sheet.described._replace(types=types), batches)


def _write_sheet(book: Any, source: Sheet, is_report: bool) -> int:
    names, count = source.described.names, 0
    columns = [Column(kind, is_report) for kind in source.described.types]

    def inspect(batch: list[pa.Array]) -> None:
        nonlocal count
        if (count := count + len(batch[0])) > MAX_SHEET_ROWS:
            raise Refusal(
                f"A sheet can contain {MAX_SHEET_ROWS:,} rows below its header, and there are more. Use CSV or Parquet."
            )
        for column, texts in zip(columns, batch, strict=True):
            column.add(texts)

    with inspected(source.batches, len(columns), inspect, CELL_MARKUP_BYTES) as texts:
        sheet = book.add_worksheet(source.name)
        _write_header(book, sheet, names, columns, count)
        rows = (row for batch in texts for row in zip(*map(Column.cells, columns, batch), strict=True))
        _write_rows(names, [column.cell_writer(book, sheet) for column in columns], rows)
    return count


def _write_header(book: Any, sheet: Any, names: list[str], columns: list[Column], rows: int) -> None:
    """Write the header, and prepare the sheet for reading and printing."""
    left, right = book.add_format(HEADER), book.add_format(HEADER | RIGHT)
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        sheet.set_column(index, index, min(max(len(name) * 11 // 10 + 5, column.width + 4), MAX_WIDTH))
        _write_text(sheet, 0, index, name, right if column.is_numeric else left)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows, len(names) - 1)
    sheet.ignore_errors({"number_stored_as_text": xl_range(0, 0, rows, len(names) - 1)})
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    sheet.set_footer("&L&A&R&P / &N")


def _write_rows(names: list[str], writers: list[CellWriter], rows: Iterable[tuple[Any, ...]]) -> None:
    for row, values in enumerate(rows, 1):
        for column, value in enumerate(values):
            if value is not None and writers[column](row, column, value):
                raise Refusal(
                    f"Row {row + 1}, column {names[column]} does not fit a sheet, whose cells "
                    f"can contain {MAX_CELL_CHARACTERS:,} characters. Use CSV or Parquet."
                )


def _write_text(sheet: Any, row: int, column: int, text: str, *format: Any) -> Any:
    # XlsxWriter would treat such a text as its own markup and write it unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:], *format)
    return sheet.write_string(row, column, text, *format)
