"""The writers of exports. Each gets batches of PostgreSQL's text."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from pyarrow.parquet import ParquetWriter

from workspaces.errors import Refusal
from workspaces.files.copying import joined
from workspaces.files.delimited import BOM
from workspaces.files.dialect import quoted_header
from workspaces.files.formulas import guard
from workspaces.files.options import MEGABYTE, ROWS_PROPERTY
from workspaces.files.parquet import TYPE_KEY
from workspaces.files.results import Described

Batches = Iterable[list[pa.Array]]
MAX_CELL_CHARACTERS = 32_767
ARROW_TYPES = {
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
DATE_FORMATS = {"date": "yyyy-mm-dd", "timestamp": "yyyy-mm-dd hh:mm:ss"}


def _is_number(column_type: str) -> bool:
    return bool(re.fullmatch(r"int\d|float\d|numeric(\(.*\))?", column_type))


def _truths(texts: pa.Array) -> pa.Array:
    return pc.equal(texts, "t")


def write_csv(file: IO[bytes], described: Described, batches: Batches) -> None:
    """The mark and the quoted header tell spreadsheets that it is UTF-8, and `load` that it is an export."""
    file.write(f"{BOM}{quoted_header(guard(pa.array(described.names)).to_pylist())}\r\n".encode())
    for columns in batches:
        file.write(joined(list(map(_csv_cells, columns, described.types)), ",", "\r\n", null=""))


def _csv_cells(texts: pa.Array, column_type: str) -> pa.Array:
    if column_type == "bool":
        return _truths(texts).cast(pa.string())
    if _is_number(column_type) or column_type in ARROW_TYPES:
        return texts
    return pc.binary_join_element_wise('"', pc.replace_substring(guard(texts), '"', '""'), '"', "")


def write_parquet(file: IO[bytes], described: Described, batches: Batches) -> None:
    schema = pa.schema(map(_field, described.names, described.types))
    with ParquetWriter(file, schema) as writer:
        group: list[pa.RecordBatch] = []
        for columns in batches:
            group.append(pa.record_batch(list(map(_typed, columns, schema)), schema))
            if sum(batch.nbytes for batch in group) > 16 * MEGABYTE:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _field(name: str, column_type: str) -> pa.Field:
    """Parquet's decimals have a fixed scale, so a numeric that has none stays text, which loses nothing."""
    if (sized := re.fullmatch(r"numeric\((\d+),(\d+)\)", column_type)) and int(sized[1]) <= 38:
        return pa.field(name, pa.decimal128(int(sized[1]), int(sized[2])))
    if column_type in ARROW_TYPES:
        return pa.field(name, ARROW_TYPES[column_type])
    return pa.field(name, pa.string(), metadata={TYPE_KEY: column_type.partition("(")[0]})


def _typed(texts: pa.Array, field: pa.Field) -> pa.Array:
    if pa.types.is_boolean(field.type):
        return _truths(texts)
    with suppress(pa.ArrowInvalid):
        return texts.cast(field.type)
    # Offsets from before standard time have seconds, which only Python reads.
    with suppress(ValueError, TypeError):
        return pa.array([text and datetime.fromisoformat(text) for text in texts.to_pylist()], field.type)
    raise Refusal(
        f"The column {field.name} has a value that Parquet's {field.type} cannot hold, such as infinity or NaN. "
        "Export it as CSV, or cast the column to text."
    )


def write_xlsx(file: IO[bytes], described: Described, batches: Batches) -> None:
    with (
        TemporaryDirectory(prefix="tierflow-") as folder,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book,
    ):
        sheet, row = book.add_worksheet("Rows"), 0
        styles = {name: book.add_format({"num_format": pattern}) for name, pattern in DATE_FORMATS.items()}
        sheet.freeze_panes(1, 0)
        for column, (name, column_type) in enumerate(zip(described.names, described.types, strict=True)):
            sheet.set_column(column, column, max(len(name) + 2, 24 if column_type.startswith("timestamp") else 12))
            _write_text(sheet, 0, column, name)
        kinds = ["number" if _is_number(each) else each for each in described.types]
        for columns in batches:
            for texts in zip(*(column.to_pylist() for column in columns), strict=True):
                row += 1
                for column, text in enumerate(texts):
                    if text is not None and _write_cell(sheet, row, column, text, kinds[column], styles):
                        raise Refusal(
                            f"Row {row + 1}, column {described.names[column]} does not fit a sheet, whose cells "
                            f"hold {MAX_CELL_CHARACTERS:,} characters. Use CSV or Parquet."
                        )
        book.set_custom_property(ROWS_PROPERTY, str(row))


def _write_cell(sheet: Any, row: int, column: int, text: str, kind: str, styles: dict[str, Any]) -> Any:
    """What a spreadsheet's numbers and dates cannot hold exactly is written as text. Returns 0 if it fits."""
    if kind == "number" and text[-1].isdigit():
        number = float(text)
        if (len(text) <= 15 and "e" not in text) or (
            1e-300 < abs(number) < 1e15 and Decimal(f"{number:.15g}") == Decimal(text)
        ):
            return sheet.write_number(row, column, number)
    if kind == "bool":
        return sheet.write_boolean(row, column, text == "t")
    if kind in styles and len(text) in (10, 19) and "1900-03" < text < "9999":
        return sheet.write_datetime(row, column, datetime.fromisoformat(text), styles[kind])
    return _write_text(sheet, row, column, text)


def _write_text(sheet: Any, row: int, column: int, text: str) -> Any:
    # XlsxWriter takes such a text for markup of its own, and writes it unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)


FORMATS: dict[str, Callable[[IO[bytes], Described, Batches], None]] = {
    "csv": write_csv,
    "xlsx": write_xlsx,
    "parquet": write_parquet,
}
