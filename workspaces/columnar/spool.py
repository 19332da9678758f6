"""A spool: a table's rows in one file of Arrow batches, from which each engine makes its own kind of copy.

Each batch is an Arrow stream of its own, as its types are not final yet. The final columns follow as JSON, and then
the offset of that JSON.
"""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import parquet

from workspaces.columnar.values import Column, Values, finish
from workspaces.errors import Refusal
from workspaces.warehouse.connections import connect_as_owner

OFFSET_BYTES = 8
GROUP_ROWS, GROUP_BYTES = 120_000, 32 * 2**20
"""Where a row group of a Parquet file ends. Small ones are slow to read."""
LEAST_FREE_BYTES = 512 * 2**20
"""The embedded PostgreSQL may use the same disk, and shuts down if that is full."""


class NoRoom(Refusal):
    pass


def require_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise NoRoom(
            "The worker's disk has no room for the columnar copy of a dataset, so nothing was changed. "
            "A system administrator can make room, or choose another disk with TIERFLOW_COLUMNAR_FOLDER."
        )


class SpoolWriter(ExitStack):
    """Writes a spool. A time without an offset is one of `timezone`."""

    def __init__(self, path: Path, types: Mapping[str, str], timezone: str, is_stored: bool = False) -> None:
        super().__init__()
        postgresql = cache(lambda: self.enter_context(connect_as_owner(timezone)))
        self.values = [Values(name, kind, postgresql, is_stored) for name, kind in types.items()]
        self.folder, self.file = path.parent, self.enter_context(path.open("wb"))

    def add(self, columns: Sequence[pa.Array]) -> None:
        require_room(self.folder)
        taken = [values.take(column) for values, column in zip(self.values, columns, strict=True)]
        batch = pa.record_batch(taken, names=[values.name for values in self.values])
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(self.file, batch.schema, options=options) as stream:
            stream.write_batch(batch)

    def end(self) -> None:
        offset = self.file.tell()
        self.file.write(json.dumps([values.column for values in self.values]).encode() + offset.to_bytes(OFFSET_BYTES))
        self.file.flush()


def write_spool(
    path: Path,
    types: Mapping[str, str],
    timezone: str,
    batches: Iterable[Sequence[pa.Array]],
    stop_if_asked: Callable[[], None],
    is_stored: bool,
) -> None:
    with SpoolWriter(path, types, timezone, is_stored) as writer:
        for columns in batches:
            stop_if_asked()
            writer.add(columns)
        writer.end()


class Spool:
    """An open spool, with the final columns and the batches that have their types."""

    def __init__(self, file: BinaryIO, folder: Path, stop_if_asked: Callable[[], None]) -> None:
        self.file, self.folder, self.stop_if_asked = file, folder, stop_if_asked
        file.seek(-OFFSET_BYTES, 2)
        self.end = file.seek(int.from_bytes(file.read()))
        self.columns = [Column(*column) for column in json.loads(file.read()[:-OFFSET_BYTES])]
        self.schema = pa.schema([(column.name, column.arrow_type) for column in self.columns])

    def batches(self) -> Iterator[pa.RecordBatch]:
        self.file.seek(0)
        while self.file.tell() < self.end:
            self.stop_if_asked()
            require_room(self.folder)
            for batch in pa.ipc.open_stream(self.file):
                yield pa.record_batch(list(map(finish, batch.columns, self.columns)), schema=self.schema)


def write_parquet(spool: Spool, path: Path) -> None:
    """Write the rows as Parquet. The file's metadata has the columns, with their problems."""
    schema = spool.schema.with_metadata({"tierflow": json.dumps(spool.columns)})
    with parquet.ParquetWriter(path, schema, store_decimal_as_integer=True) as writer:
        group: list[pa.RecordBatch] = []
        for batch in spool.batches():
            group.append(batch)
            if sum(map(len, group)) >= GROUP_ROWS or sum(each.nbytes for each in group) >= GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group = []
        if group:
            writer.write_table(pa.Table.from_batches(group))


def parquet_columns(file: Path | BinaryIO) -> list[Column]:
    return [Column(*column) for column in json.loads(parquet.read_schema(file).metadata[b"tierflow"])]
