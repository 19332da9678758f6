"""The writer for each export format. Each receives batches of values in PostgreSQL's text format."""

import re
from collections.abc import Callable
from contextlib import nullcontext, suppress
from datetime import datetime
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from workspaces.errors import Refusal
from workspaces.exports.inspection import Batches, DigitCounts, inspected
from workspaces.exports.results import QueryDescription, is_number
from workspaces.exports.xlsx import write_xlsx
from workspaces.files.copying import join_rows
from workspaces.files.formulas import escape_formulas
from workspaces.files.options import MEGABYTE
from workspaces.files.readers.delimited import BOM
from workspaces.files.readers.dialect import quoted_header
from workspaces.files.readers.parquet import TYPE_KEY

DECIMAL_TYPES = {38: pa.decimal128, 76: pa.decimal256}
"""Arrow's decimal types by their maximum precision. More programs can read the smaller one."""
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


def _booleans(texts: pa.Array) -> pa.Array:
    return pc.equal(texts, "t")


def write_csv(file: IO[bytes], described: QueryDescription, batches: Batches) -> None:
    """Write CSV. The byte-order mark declares UTF-8, and with the quoted header it identifies an export."""
    file.write(f"{BOM}{quoted_header(escape_formulas(pa.array(described.names)).to_pylist())}\r\n".encode())
    for columns in batches:
        file.write(join_rows(list(map(_csv_cells, columns, described.types)), ",", "\r\n", null=""))


def _csv_cells(texts: pa.Array, column_type: str) -> pa.Array:
    if column_type == "bool":
        return _booleans(texts).cast(pa.string())
    if is_number(column_type) or column_type in ARROW_TYPES:
        return texts
    return pc.binary_join_element_wise('"', pc.replace_substring(escape_formulas(texts), '"', '""'), '"', "")


def write_parquet(file: IO[bytes], described: QueryDescription, batches: Batches) -> None:
    """Write Parquet. Its decimals have a fixed scale, so a plain numeric column gets its values' largest scale."""
    types = described.types
    digits = {
        index: DigitCounts() for index, name in enumerate(types) if name.startswith("numeric") and not _fixed_type(name)
    }

    def inspect(columns: list[pa.Array]) -> None:
        for index, found in digits.items():
            found.add(columns[index])

    with inspected(batches, len(types), inspect) if digits else nullcontext(batches) as rows:
        fields = (_field(name, types[index], digits.get(index)) for index, name in enumerate(described.names))
        _write_groups(file, pa.schema(fields), rows)


def _write_groups(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    # Amounts rarely repeat, so a dictionary of them would only cost time.
    repeating = [field.name for field in schema if not pa.types.is_decimal(field.type)]
    with ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        group: list[pa.RecordBatch] = []
        for columns in batches:
            group.append(pa.record_batch(list(map(_typed, columns, schema)), schema))
            if sum(batch.nbytes for batch in group) > 16 * MEGABYTE:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _fixed_type(column_type: str) -> pa.DataType | None:
    if (sized := re.fullmatch(r"numeric\((\d+),(\d+)\)", column_type)) and int(sized[1]) <= min(DECIMAL_TYPES):
        return pa.decimal128(int(sized[1]), int(sized[2]))
    return ARROW_TYPES.get(column_type)


def _field(name: str, column_type: str, digits: DigitCounts | None) -> pa.Field:
    """Return the column's Parquet field. Values that fit no Parquet type are written as text, without loss."""
    if declared := _fixed_type(column_type):
        return pa.field(name, declared)
    kind = pa.string()
    if (
        digits
        and digits.is_finite
        and (sizes := [size for size in DECIMAL_TYPES if digits.whole + digits.scale <= size])
    ):
        kind = DECIMAL_TYPES[sizes[0]](sizes[0], digits.scale)
    return pa.field(name, kind, metadata={TYPE_KEY: column_type.partition("(")[0]})


def _typed(texts: pa.Array, field: pa.Field) -> pa.Array:
    if pa.types.is_boolean(field.type):
        return _booleans(texts)
    with suppress(pa.ArrowInvalid):
        return texts.cast(field.type)
    # Historical offsets can include seconds, which Python can parse but Arrow cannot.
    with suppress(ValueError, TypeError):
        return pa.array([text and datetime.fromisoformat(text) for text in texts.to_pylist()], field.type)
    raise Refusal(
        f"The column {field.name} has a value that Parquet's {field.type} cannot store, such as infinity or NaN. "
        "Export it as CSV, or cast the column to text."
    )


FORMATS: dict[str, Callable[[IO[bytes], QueryDescription, Batches], None]] = {
    "csv": write_csv,
    "xlsx": write_xlsx,
    "parquet": write_parquet,
}
