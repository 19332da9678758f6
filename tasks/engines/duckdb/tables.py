"""How DuckDB gets an input: as a database file that is kept, or as Parquet."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from django.conf import settings

from tasks.engines.file_layouts import Storage
from tasks.engines.inputs import Input
from workspaces.columnar.spool import Spool, parquet_columns, write_parquet
from workspaces.columnar.values import FAST_DIGITS, Column
from workspaces.warehouse.names import quoted

COPY_KIND = "duckdb1"
"""The number changes with the layout of the file."""


class View(NamedTuple):
    """The query behind a table's name."""

    fast: str
    wide: str
    """The same with decimals of 128 bits, for arithmetic that overflows 64."""


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def view_of(code: str, columns: Sequence[Column], source: str) -> View:
    def select(least_digits: int) -> str:
        return f"select {', '.join(_selected(code, column, least_digits) for column in columns)} from {source}"

    return View(select(0), select(FAST_DIGITS + 1))


@lru_cache(maxsize=4096)
def _selected(code: str, column: Column, least_digits: int, value: str = "") -> str:
    value, kind = value or quoted(column.name), "json" if column.type == "jsonb" else column.type
    if kind.startswith("numeric"):
        kind = f"decimal({max(least_digits, column.arrow_type.precision)},{column.arrow_type.scale})"
    if column.problem:
        value = f"error({text(column.refusal('DuckDB', code))})"
    return f"{value}::{kind} as {quoted(column.name)}"


def attached_view(found: Input, path: Path, alias: str) -> View:
    found.link_copy(COPY_KIND, path, lambda spool, made: _write_database(found.code, spool, made))
    return View(f"from {alias}.fast", f"from {alias}.wide")


def parquet_view(found: Input, path: Path) -> View:
    """Return the view of rows that only one query reads. Parquet is quicker to write, and slower to read."""
    found.link_copy("parquet", path, write_parquet)
    return view_of(found.code, parquet_columns(path), f"read_parquet({text(str(path))}, hive_partitioning = false)")


def files_view(code: str, columns: Sequence[Column], groups: Mapping[Storage, Sequence[str]]) -> View:
    """Return the view of Parquet files, which are given by how they store the columns."""

    def select(storage: Storage, least_digits: int) -> str:
        stored = zip(columns, storage.fields, strict=True)
        values = (_selected(code, column, least_digits, _in_microseconds(*field)) for column, field in stored)
        files = ", ".join(map(text, groups[storage]))
        return f"select {', '.join(values)} from read_parquet([{files}], hive_partitioning = false)"

    return View(*(_union([select(storage, digits) for storage in groups]) for digits in (0, FAST_DIGITS + 1)))


def _union(selects: Sequence[str]) -> str:
    """DuckDB limits how deeply a query is nested, so the parts are joined in halves."""
    half = len(selects) // 2
    return f"({_union(selects[:half])}) union all ({_union(selects[half:])})" if half else selects[0]


def _in_microseconds(name: str, stored: pa.DataType) -> str:
    if pa.types.is_timestamp(stored) and stored.unit == "ns":
        # A cast would round, where Tierflow's reader truncates.
        in_utc = f"make_timestamp_ns(epoch_ns({quoted(name)}))" if stored.tz else quoted(name)
        return f"make_timestamp{'tz' * bool(stored.tz)}(epoch_us({in_utc}))"
    return quoted(name)


def _write_database(code: str, spool: Spool, path: Path) -> None:
    """Write a copy in DuckDB's own format.

    Other workspaces may read the file, so a process that has run an analyst's query must not write it.
    """
    import duckdb

    failures: list[Exception] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from spool.batches()
        except Exception as failure:
            # DuckDB would keep only its text.
            failures.append(failure)

    config: dict[str, Any] = {"threads": settings.DUCKDB_THREADS, "memory_limit": f"{settings.DUCKDB_MEMORY_MB}MiB"}
    config |= {"autoinstall_known_extensions": False, "temp_directory": str(spool.folder / "spill")}
    made = spool.folder / "copy.duckdb"
    json_columns = [quoted(column.name) for column in spool.columns if column.type == "jsonb"]
    casts = f" replace ({', '.join(f'{name}::json as {name}' for name in json_columns)})" if json_columns else ""
    try:
        with duckdb.connect(made, config=config) as database:
            source = pa.RecordBatchReader.from_batches(spool.schema, batches())
            database.from_arrow(source.__arrow_c_stream__()).project(f"*{casts}").create("stored")
            for name, query in view_of(code, spool.columns, "stored")._asdict().items():
                database.execute(f"create view {name} as {query}")
            database.execute("checkpoint")
    except duckdb.Error as error:
        raise OSError(errno.EIO, str(error).partition("\n")[0]) from None
    if failures:
        raise failures[0]
    made.rename(path)
