"""Reading CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from workspaces.files.formulas import unescape_formulas
from workspaces.files.options import MEGABYTE, ReadOptions, UnreadableFile, quote_value
from workspaces.files.parsing.cells import Batch, RowError, Source, filled_rows
from workspaces.files.readers.dialect import MAX_ROW_CHARACTERS, QUOTED, SEPARATOR_LINE, find_layout, quoted_header
from workspaces.files.readers.encoding import find_encoding
from workspaces.files.readers.header import SAMPLE_ROWS, Row, confirm_header, used_width
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted

BOM = "\ufeff"
COLUMN_CHARACTERS = 10_000
"""The batch size for each column. Each column of a batch has a fixed cost, so wide files get larger batches."""
LINE_OF_SPACES = re.compile(rf'(?<![^\r\n])(?:({QUOTED}")|[ \t]+(?![^\r\n]))')
USUAL_DECIMALS = {",": ".", ";": ","}


class Delimited(Source):
    format = "Text"

    def __init__(self, path: Path, name: str, options: ReadOptions, expected: Collection[str]) -> None:
        self.path, self.name, self.size = path, name, path.stat().st_size
        self.encoding = options.encoding or find_encoding(path, name)
        with self._opened() as file:
            lines = self._sample(file, 5 * SAMPLE_ROWS + (options.header_row or 0))
        has_bom = lines[0].startswith(BOM)
        lines[0] = lines[0].lstrip(BOM)
        self.dialect, rows, header = find_layout(lines, name, options, expected)
        self.separator = self.dialect.separator
        self.header, self.header_row = confirm_header(name, rows, header, options)
        if SEPARATOR_LINE.fullmatch(lines[0]):
            self.header_row = max(self.header_row, 1)
        self.options = replace(
            options, encoding=self.encoding, separator=self.separator, header_row=self.header_row or None
        )
        self.is_export = has_bom and self.header_row > 0 and lines[0] == quoted_header(rows[0]) + "\r\n"
        if self.is_export:
            self.header = unescape_formulas(pa.array(self.header)).to_pylist()
        if self.is_export or len(self.header) > 1:
            self.usual_decimal = USUAL_DECIMALS.get(self.separator, "")
        self.rejects_repeated_header = not (self.is_export or options.header_row)
        if self.dialect.space_after:
            self.remarks += ("A space follows every separator, and was not taken as part of the values.",)
        self._fit_trailing_separators([row for row in rows[self.header_row :] if used_width(row)])

    def _fit_trailing_separators(self, rows: list[Row]) -> None:
        """Adjust the header's width, because some programs end only the header, or only the data, with a separator."""
        width = max(map(used_width, [self.header, *rows]))
        if len(sizes := set(map(len, rows))) == 1 and (size := sizes.pop()) >= width == used_width(self.header):
            self.header = (self.header + [""] * size)[:size]

    def _sample(self, file: TextIO, count: int) -> list[str]:
        lines, size = [""], 0
        for line in islice(iter(partial(self._line, file), ""), count):
            lines.append(line)
            if (size := size + len(line)) > 4 * MEGABYTE:
                break
        return lines[1:] or lines

    def _line(self, file: TextIO) -> str:
        line = file.readline(MAX_ROW_CHARACTERS)
        if len(line) == MAX_ROW_CHARACTERS:
            raise UnreadableFile(
                f"{self.name} has a row of over {MAX_ROW_CHARACTERS:,} characters, which is the limit."
            )
        return line

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            file = self.path.open(encoding=self.encoding, newline="")
        except LookupError:
            raise UnreadableFile(f"There is no encoding {self.encoding}. Try utf-8 or cp1252.", "encoding") from None
        try:
            with file:
                yield file
        except UnicodeDecodeError as error:
            raise self._undecodable(error) from None
        except (csv.Error, UnicodeError) as error:
            raise UnreadableFile(f"{self.name} cannot be read as {self.encoding} text: {error}.", "encoding") from None

    def _undecodable(self, error: UnicodeDecodeError) -> UnreadableFile:
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
        return UnreadableFile(
            f"{self.name}, line {line}: the byte {error.object[error.start]:#04x} is not valid {self.encoding} text. "
            f"Set the file's encoding with {option('encoding')}, or save it again as UTF-8.",
            "encoding",
        )

    def _skip(self, file: TextIO, rows: int) -> int:
        """Skip the first rows and return their number of lines."""
        lines = (line.lstrip(BOM) for line in iter(partial(self._line, file), ""))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.dialect.space_after)
        deque(islice(reader, rows), maxlen=0)
        return reader.line_num

    def locate(self, row: int) -> str:
        """Describe the row's position. Add its line number if cells with line breaks make the two differ."""
        with self._opened() as file:
            line = self._skip(file, row - 1) + 1
        return f"row {row}" if line == row else f"row {row} (line {line})"

    def _read(self) -> Iterator[Batch]:
        with self._opened() as file:
            self._skip(file, self.header_row)
            row = self.header_row + 1
            while text := self._whole_rows(file, row):
                text = text.removeprefix(BOM) if row == 1 else text
                if len(self.header) == 1:
                    text = LINE_OF_SPACES.sub(r"\1", text)
                columns, skipped, errors = self._parse(text, row, self.options.null)
                rows = pa.arange(row, row + len(columns[0]) + len(skipped))
                row += len(rows)
                if skipped:
                    rows = rows.filter(pc.invert(pc.is_in(rows, pa.array(skipped))))
                filled = self._filled(text, columns)
                columns = list(map(unescape_formulas, columns)) if self.is_export else columns
                batch = Batch(columns, rows, file.buffer.tell() / self.size, errors=errors)
                yield batch if filled is None else batch.only(filled)

    def _filled(self, text: str, columns: list[pa.Array]) -> pa.Array | None:
        """Return a mask of non-blank rows, or None for all. Null markers and an export's NULLs are not blank."""
        if (filled := filled_rows(columns)) is None:
            return None
        if self.is_export and (len(columns) == 1 or "" not in re.sub(f'{QUOTED}"', "x", text).splitlines()):
            return None
        return filled_rows(self._parse(text, 0, "")[0]) if self.options.null else filled

    def _whole_rows(self, file: TextIO, row: int) -> str:
        """Read the next complete rows and check their quotes. An unclosed quote would otherwise hide rows."""
        edge = re.escape(self.separator) + r"\r\n"
        well_quoted = re.compile(rf'(?:[^"]++|(?<![^{edge}]){QUOTED}"(?![^{edge}])|(?<=[^{edge}])")*+')
        text, end = "", 0
        while more := file.read(max(MEGABYTE, len(self.header) * COLUMN_CHARACTERS, len(text))) + self._line(file):
            text = self.dialect.unpadded(text + more)
            if '"' not in text or (end := well_quoted.match(text, end).end()) == len(text):  # type: ignore[union-attr]
                return text
            if len(text) - end > MAX_ROW_CHARACTERS or not re.compile(QUOTED).fullmatch(text, end):
                break
        if not text:
            return text
        rows_before = len(re.findall(r"\r\n?|\n", re.sub(rf'(?<![^{edge}]){QUOTED}"', "", text[:end])))
        raise self.error_at(
            row + rows_before,
            f"the quote that opens {quote_value(text[end : end + 80].splitlines()[0])} is not closed at the end "
            "of a cell. Put the whole cell in quotes, and double each quote inside it.",
        )

    def _parse(self, text: str, first_row: int, null: str) -> tuple[list[pa.Array], list[int], list[RowError]]:
        """Return the columns, the numbers of rows with the wrong cell count, and errors for those not blank."""
        skipped: list[int] = []
        errors: list[RowError] = []

        def skip_invalid_row(row: Any) -> str:
            skipped.append(first_row + row.number - 2)
            if row.text.strip(f" \t\x1a{self.separator}"):
                problem = (
                    f"it has {counted(row.actual_columns, 'cell')} where the table has {row.expected_columns}: "
                    f"{quote_value(row.text)}. Correct the row, put quotes around a value that contains the separator, "
                    f"or set {option('separator')}. Leave out a closing note with {option('skip_last')}."
                )
                errors.append(RowError(skipped[-1], problem, "separator"))
            return "skip"

        # The parser would drop a byte-order mark from the first cell, so a blank row goes first.
        data = f"\n{text}".encode()
        names = list(map(str, range(len(self.header))))
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_invalid_row,
            ),
            text_columns(names, ["", null], check_utf8=False),
        )
        return [column.combine_chunks()[1:] for column in table.columns], skipped, errors


def text_columns(names: list[str], nulls: list[str], **options: bool) -> arrow_csv.ConvertOptions:
    return arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=nulls,
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
        **options,
    )
