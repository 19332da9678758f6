"""Reading Parquet."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types
from pyarrow.parquet import ParquetFile

from workspaces.files.options import MAX_FILE_BYTES, MEGABYTE, ReadOptions, Unreadable, check_size
from workspaces.files.source import Batch, Source, without

TYPE_KEY = b"tierflow.type"
"""An export's note on a text field that stands for a type which Parquet lacks."""
MAX_ROWS = 1_000_000_000


class Parquet(Source):
    format = "Parquet"

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, name, options
        with self._opened() as file:
            self.header = list(file.schema_arrow.names)
            self.declared_types = tuple(map(column_type, file.schema_arrow))
            self.row_count = file.metadata.num_rows
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.unpacked = sum(group.total_byte_size for group in groups)
        check_size(f"Unpacked, {name}", self.unpacked, MAX_FILE_BYTES)
        if self.row_count > MAX_ROWS:
            raise Unreadable(f"{name} has {self.row_count:,} rows. The limit is {MAX_ROWS:,}, so split it.")

    @contextmanager
    def _opened(self) -> Iterator[ParquetFile]:
        try:
            with ParquetFile(self.path, buffer_size=MEGABYTE // 16, pre_buffer=False) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise Unreadable(f"{self.name} is no readable Parquet file: {error}") from None

    def _read(self) -> Iterator[Batch]:
        size = max(1, min(20_000, 4 * MEGABYTE * self.row_count // max(self.unpacked, 1)))
        row = 1
        with self._opened() as file:
            for part in file.iter_batches(size, use_threads=False):
                batch = Batch([], pa.arange(row, row + len(part)), (row + len(part) - 1) / self.row_count)
                for index, values in enumerate(part.columns):
                    texts = self._spell(values, self.header[index])
                    batch.columns.append(without(texts, self.options.null) if self.options.null else texts)
                    if self.declared_types[index].startswith(("numeric", "double")):
                        batch.numbers[index] = pa.repeat(True, len(part))
                yield batch
                row += len(part)

    def _spell(self, values: pa.Array, column: str) -> pa.Array:
        if types.is_nested(values.type):
            return pa.array([None if each is None else as_json(each) for each in values.to_pylist()], pa.string())
        if types.is_duration(values.type):
            return pc.binary_join_element_wise(values.cast(pa.string()), values.type.unit, " ")
        if types.is_timestamp(values.type) and values.type.tz:
            values = values.cast(pa.timestamp(values.type.unit, "UTC"))
        try:
            if isinstance(values.type, pa.BaseExtensionType):
                return pa.array([None if each is None else str(each) for each in values.to_pylist()], pa.string())
            if types.is_decimal(values.type):
                return pa.array([None if each is None else f"{each:f}" for each in values.to_pylist()], pa.string())
            return values.cast(pa.string())
        except pa.ArrowException:
            raise Unreadable(f"{self.name}, column {column}: no column type holds its {values.type} values.") from None


def as_json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {as_json(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value, default=str, ensure_ascii=False)


def column_type(field: pa.Field) -> str:
    kind = field.type.value_type if types.is_dictionary(field.type) else field.type
    if (noted := (field.metadata or {}).get(TYPE_KEY)) in (b"numeric", b"jsonb"):
        return str(noted.decode())
    if types.is_integer(kind):
        bits = kind.bit_width + types.is_unsigned_integer(kind)
        return "integer" if bits <= 32 else "bigint" if bits <= 64 else "numeric"
    if types.is_decimal(kind):
        return f"numeric({kind.precision},{kind.scale})" if 0 <= kind.scale <= kind.precision else "numeric"
    if types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    others = {types.is_floating: "double", types.is_boolean: "boolean", types.is_date: "date", types.is_nested: "jsonb"}
    return next((name for is_kind, name in others.items() if is_kind(kind)), "text")
