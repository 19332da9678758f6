"""Reading Parquet."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types
from pyarrow.parquet import ParquetFile

from workspaces.files.arrow_values import from_stored
from workspaces.files.options import MAX_FILE_BYTES, MEGABYTE, ReadOptions, UnreadableFile, check_size
from workspaces.files.parsing.cells import Batch, Source, with_nulls
from workspaces.utilities.option_names import option

TYPE_KEY = b"tierflow.type"
"""The metadata key in which an export records a column type that Parquet lacks."""
MAX_ROWS = 1_000_000_000


class Parquet(Source):
    format = "Parquet"

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, name, options
        with self._opened() as file:
            self.header = list(file.schema_arrow.names)
            self.declared_types = tuple(map(column_type, file.schema_arrow))
            self.float_columns = frozenset(index for index, each in enumerate(self.declared_types) if each == "double")
            self.is_export = any(TYPE_KEY in (field.metadata or {}) for field in file.schema_arrow)
            # Some writers leave the footer's total at 0, so the row groups are counted.
            groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
            self.row_count = sum(group.num_rows for group in groups)
            self.unpacked = sum(group.total_byte_size for group in groups)
            flat = [index for index in range(len(file.schema)) if not file.schema.column(index).max_repetition_level]
            if any(group.column(index).num_values != group.num_rows for group in groups for index in flat[:1]):
                raise self._row_count_error()
        check_size(f"Unpacked, {name}", self.unpacked, MAX_FILE_BYTES)
        if self.row_count > MAX_ROWS:
            raise UnreadableFile(f"{name} has {self.row_count:,} rows. The limit is {MAX_ROWS:,}, so split it.")

    def _row_count_error(self) -> UnreadableFile:
        return UnreadableFile(f"{self.name} is damaged: its footer disagrees with its rows. Write or fetch it again.")

    @contextmanager
    def _opened(self) -> Iterator[ParquetFile]:
        try:
            # In nanoseconds, which is the default, INT96 dates before 1677 and after 2262 wrap around.
            with ParquetFile(
                self.path, buffer_size=MEGABYTE // 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            ) as file:
                yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise UnreadableFile(f"{self.name} is not a readable Parquet file: {error}") from None

    def _read(self) -> Iterator[Batch]:
        return self._read_typed({})

    def _read_typed(self, column_types: Mapping[int, str]) -> Iterator[Batch]:
        # The marker for a missing value is compared with each value's text.
        column_types = {} if self.options.null else column_types
        size = max(1, min(20_000, 4 * MEGABYTE * self.row_count // max(self.unpacked, 1)))
        row = 1
        with self._opened() as file:
            for records in file.iter_batches(size, use_threads=False):
                batch = Batch([], pa.arange(row, row + len(records)), (row + len(records) - 1) / max(self.row_count, 1))
                for index, values in enumerate(records.columns):
                    if index in column_types and (typed := from_stored(values, column_types[index])) is not None:
                        batch.columns.append(typed)
                        continue
                    texts = self._to_text(
                        pa.nulls(len(records)) if index in self.ignored else values, self.header[index]
                    )
                    batch.columns.append(with_nulls(texts, self.options.null) if self.options.null else texts)
                    if self.declared_types[index].startswith(("numeric", "double")):
                        batch.numbers[index] = pa.repeat(True, len(records))
                yield batch
                row += len(records)
        if row - 1 != self.row_count:
            raise self._row_count_error()

    def _to_text(self, values: pa.Array, column: str) -> pa.Array:
        if types.is_nested(values.type):
            return pa.array([as_json(_to_python(each)) if each.is_valid else None for each in values], pa.string())
        if types.is_duration(values.type):
            return pc.binary_join_element_wise(values.cast(pa.string()), values.type.unit, " ")
        if types.is_timestamp(values.type):
            values = self._in_microseconds(values, column)
        try:
            if isinstance(values.type, pa.BaseExtensionType):
                return pa.array([None if each is None else str(each) for each in values.to_pylist()], pa.string())
            if types.is_decimal(values.type):
                return pa.array([None if each is None else f"{each:f}" for each in values.to_pylist()], pa.string())
            return values.cast(pa.string())
        except pa.ArrowException:
            raise UnreadableFile(
                f"{self.name}, column {column}: no column type can store its {values.type} values. "
                f"Leave it out with {option('ignore_column')}.",
                "ignore_column",
            ) from None

    def _in_microseconds(self, times: pa.Array, column: str) -> pa.Array:
        """Truncate times to PostgreSQL's precision, and convert those with a zone to UTC."""
        zone = times.type.tz and "UTC"
        times = times.cast(pa.timestamp(times.type.unit, zone))
        if times.type.unit != "ns":
            return times
        floored = pc.floor_temporal(times, unit="microsecond")
        remark = f"Column {column}: nanoseconds were dropped, because a timestamp only stores microseconds."
        if remark not in self.remarks and not floored.equals(times):
            self.remarks += (remark,)
        return floored.cast(pa.timestamp("us", zone))


def _to_python(value: pa.Scalar) -> object:
    """Convert a scalar to Python. Times that Python cannot represent, such as nanoseconds, become text."""
    with suppress(ValueError, OverflowError):
        return value.as_py()
    if types.is_map(value.type):
        return [list(map(_to_python, entry.values())) for entry in value.values]
    if types.is_struct(value.type):
        return {name: _to_python(each) for name, each in value.items()}
    if types.is_nested(value.type):
        return list(map(_to_python, value.values))
    text = value.cast(pa.string()).as_py()
    return f"{text} {value.type.unit}" if types.is_duration(value.type) else text


def as_json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {as_json(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(value, bytes):
        return json.dumps(value.decode(errors="backslashreplace"), ensure_ascii=False)
    if isinstance(value, float) and not math.isfinite(value):
        return f'"{json.dumps(value)}"'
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
