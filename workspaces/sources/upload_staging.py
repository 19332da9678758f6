"""Reading an upload: into a temporary table for a loading, or its first rows for a preview."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import errors

from workspaces.files.copying import copy_in, create_temporary
from workspaces.files.options import ReadOptions
from workspaces.files.parsing.cells import Batch
from workspaces.files.parsing.columns import AmbiguityResolver, Column
from workspaces.files.readers.opening import open_source
from workspaces.files.reading import Reading, first_rows
from workspaces.files.storage import on_disk
from workspaces.loads.writing import refused_by_postgresql
from workspaces.models import UploadVersion
from workspaces.sources.base import PREVIEW_ROWS, Preview
from workspaces.sources.upload_columns import Layout
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import quoted

# No column's name starts with a space.
ROW_NUMBER = " row"


class MappedColumn(Column):
    """A file's column that is read a second time, as its target's type. Rejected rows are left NULL."""

    def __init__(self, rejected: bytearray, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.rejected = pa.Array.from_buffers(pa.uint8(), len(rejected), [None, pa.py_buffer(rejected)])
        """One item for each row number: 1 if the row is rejected. The last item is 0 and covers all later rows."""

    def convert(self, batch: Batch, resolve: AmbiguityResolver) -> pa.Array:
        marks = self.rejected.take(pc.min_element_wise(batch.rows, len(self.rejected) - 1))
        columns = list(batch.columns)
        columns[self.index] = pc.if_else(pc.equal(marks, 1), None, columns[self.index])
        return super().convert(replace(batch, columns=columns), resolve)


def stage_upload(
    connection: Connection,
    table: str,
    version: UploadVersion,
    layout: Layout,
    timezone: str,
    rejected_rows: Iterable[int] = (),
) -> list[str]:
    """Create and fill a temporary table, whose name is given unquoted, and return the reader's notes."""
    types = staged_types(layout)
    with _reading(version, layout, timezone, rejected_rows) as reading:
        try:
            copy_in(connection, create_temporary(connection, table, types), list(types), _numbered(reading))
        except (errors.DataError, errors.ProgramLimitExceeded) as error:
            raise refused_by_postgresql(reading, error) from None
        return reading.notes()


def upload_preview(version: UploadVersion, layout: Layout, timezone: str) -> Preview:
    """Return the first rows of the table that stage_upload would fill."""
    with _reading(version, layout, timezone) as reading:
        return Preview(staged_types(layout), first_rows(_numbered(reading), PREVIEW_ROWS))


def upload_relation(table: str, layout: Layout) -> str:
    """Return the text after FROM in which `source` has exactly the staged table's visible columns."""
    visible = ", ".join(f"{quoted(f' {index}')} as {quoted(name)}" for index, name in enumerate(layout.visible))
    return f"{table}, lateral (select {visible}) as source"


def mapped_column(layout: Layout, key: str) -> str:
    return quoted(f" {len(layout.visible) + list(layout.mapped).index(key)}")


def staged_types(layout: Layout) -> dict[str, str]:
    columns = [*layout.visible.values(), *layout.mapped.values()]
    return {f" {index}": column.type for index, column in enumerate(columns)} | {ROW_NUMBER: "bigint"}


def row_marks(rejected_rows: Iterable[int]) -> bytearray:
    rejected = bytearray(1)
    for row in rejected_rows:
        rejected += bytes(max(0, row + 2 - len(rejected)))
        rejected[row] = 1
    return rejected


def _numbered(reading: Reading) -> Iterator[Batch]:
    return (replace(batch, columns=[*batch.columns, batch.rows.cast(pa.string())]) for batch in reading.batches())


@contextmanager
def _reading(
    version: UploadVersion, layout: Layout, timezone: str, rejected_rows: Iterable[int] = ()
) -> Iterator[Reading]:
    rejected = row_marks(rejected_rows)
    with on_disk(version.file) as path:
        label = f"The upload {version.upload} (version {version.number})"
        source = open_source(path, label, ReadOptions(**version.options))
        reading = Reading(source, {each.position: (name, each.type) for name, each in layout.visible.items()}, timezone)
        reading.columns += [
            MappedColumn(rejected, source, each.position, key, each.type, reading.zone)
            for key, each in layout.mapped.items()
        ]
        yield reading
