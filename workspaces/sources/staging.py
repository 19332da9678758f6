"""Bringing an upload or an external query into a temporary table, for a loading to read."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import errors

from workspaces.errors import Refusal
from workspaces.exports.results import Described
from workspaces.files.copying import copy_in, create_temporary
from workspaces.files.options import ReadOptions
from workspaces.files.parsing.cells import Batch
from workspaces.files.parsing.columns import Column, Settle
from workspaces.files.readers.opening import open_source
from workspaces.files.reading import Reading, first_rows
from workspaces.files.storage import on_disk
from workspaces.loads.writing import refused_by_postgresql
from workspaces.models import UploadVersion, Workspace
from workspaces.sources.postgresql import Remote, remote_session
from workspaces.sources.upload_columns import Layout
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import quoted

PREVIEW_ROWS = 20
PREVIEW_SECONDS = 30
# No column's name starts with a space.
ROW_NUMBER = " row"


class Preview(NamedTuple):
    columns: dict[str, str]
    rows: list[tuple[str | None, ...]]


class MappedColumn(Column):
    """A second reading of a file's column. It leaves the rejected rows NULL."""

    def __init__(self, rejected: bytearray, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.rejected = pa.Array.from_buffers(pa.uint8(), len(rejected), [None, pa.py_buffer(rejected)])
        """By row number, 1 for a rejected row. Its last item is 0, and stands for all further rows."""

    def convert(self, batch: Batch, settle: Settle) -> pa.Array:
        marks = self.rejected.take(pc.min_element_wise(batch.rows, len(self.rejected) - 1))
        columns = list(batch.columns)
        columns[self.index] = pc.if_else(pc.equal(marks, 1), None, columns[self.index])
        return super().convert(replace(batch, columns=columns), settle)


def stage_upload(
    connection: Connection,
    table: str,
    version: UploadVersion,
    layout: Layout,
    timezone: str,
    rejected_rows: Iterable[int] = (),
) -> list[str]:
    """Fill a new table, which has a plain, unquoted name. Returns the reader's notes."""
    types = _staged_types(layout)
    with _reading(version, layout, timezone, rejected_rows) as reading:
        try:
            copy_in(connection, create_temporary(connection, table, types), list(types), _numbered(reading))
        except errors.DataError as error:
            raise refused_by_postgresql(reading, error) from None
        return reading.notes()


def upload_preview(version: UploadVersion, layout: Layout, timezone: str) -> Preview:
    """The first rows of the table that stage_upload would fill."""
    with _reading(version, layout, timezone) as reading:
        return Preview(_staged_types(layout), first_rows(_numbered(reading), PREVIEW_ROWS))


def upload_relation(table: str, layout: Layout) -> str:
    """What follows FROM, so that `source` has the staged table's visible columns and no others."""
    visible = ", ".join(f"{quoted(f' {index}')} as {quoted(name)}" for index, name in enumerate(layout.visible))
    return f"{table}, lateral (select {visible}) as source"


def mapped_column(layout: Layout, key: str) -> str:
    return quoted(f" {len(layout.visible) + list(layout.mapped).index(key)}")


def _staged_types(layout: Layout) -> dict[str, str]:
    columns = [*layout.visible.values(), *layout.mapped.values()]
    return {f" {index}": column.type for index, column in enumerate(columns)} | {ROW_NUMBER: "bigint"}


def _numbered(reading: Reading) -> Iterator[Batch]:
    return (replace(batch, columns=[*batch.columns, batch.rows.cast(pa.string())]) for batch in reading.batches())


@contextmanager
def _reading(
    version: UploadVersion, layout: Layout, timezone: str, rejected_rows: Iterable[int] = ()
) -> Iterator[Reading]:
    rejected = bytearray(1)
    for row in rejected_rows:
        rejected += bytes(max(0, row + 2 - len(rejected)))
        rejected[row] = 1
    with on_disk(version.file) as path:
        label = f"The upload {version.upload} (version {version.number})"
        source = open_source(path, label, ReadOptions(**version.options))
        reading = Reading(source, {each.position: (name, each.type) for name, each in layout.visible.items()}, timezone)
        reading.columns += [
            MappedColumn(rejected, source, each.position, key, each.type, reading.zone)
            for key, each in layout.mapped.items()
        ]
        yield reading


def stage_external(
    connection: Connection,
    table: str,
    workspace: Workspace,
    connection_name: str,
    query: str,
    timezone: str,
    is_stopped: Callable[[], bool],
) -> list[str]:
    """`is_stopped` is called from another thread. A fault of the query is a RemoteError, which has a `position`."""
    with remote_session(workspace, connection_name, timezone, is_stopped) as remote:
        described = remote.describe(query)
        stage = create_temporary(connection, table, _columns(described))
        with (
            connection.cursor() as cursor,
            cursor.copy(f"copy {stage} from stdin".encode()) as copy,
            closing(remote.blocks(described)) as blocks,
        ):
            for block in blocks:
                copy.write(block)
    return described.names


def external_preview(workspace: Workspace, connection_name: str, query: str) -> Preview:
    with _briefly(workspace, connection_name) as remote:
        described = remote.describe(query)
        return Preview(_columns(described), remote.first_rows(described, PREVIEW_ROWS))


@contextmanager
def _briefly(workspace: Workspace, name: str) -> Iterator[Remote]:
    deadline = time.monotonic() + PREVIEW_SECONDS
    with remote_session(workspace, name, workspace.timezone, lambda: time.monotonic() > deadline) as remote:
        yield remote


def _columns(described: Described) -> dict[str, str]:
    name, count = Counter(described.names).most_common(1)[0]
    if count > 1:
        raise Refusal(f"The query returns the column {name} twice. Give each column a name of its own with AS.")
    return dict(zip(described.names, described.types, strict=True))
