"""Bringing an upload or an external query into a temporary table, for a loading to read."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from typing import NamedTuple

from psycopg import errors

from workspaces.errors import Refusal
from workspaces.files.copying import copy_in, create_temporary
from workspaces.files.external import Remote, remote_session
from workspaces.files.names import match_names, plain_names
from workspaces.files.opening import open_source
from workspaces.files.options import ReadOptions
from workspaces.files.reading import Reading
from workspaces.files.results import Described
from workspaces.files.storage import on_disk
from workspaces.files.uploads import version_at
from workspaces.files.writing import refused_by_postgresql
from workspaces.models import UploadVersion, Workspace
from workspaces.warehouse.connections import Connection

PREVIEW_ROWS = 20
PREVIEW_SECONDS = 30


class Preview(NamedTuple):
    columns: dict[str, str]
    rows: list[tuple[str | None, ...]]


def stage_upload(
    connection: Connection,
    table: str,
    workspace: Workspace,
    name: str,
    as_of: datetime,
    target_columns: Mapping[str, str],
    timezone: str,
) -> list[str]:
    """`table` is a plain, unquoted name. Returns its columns' names."""
    with reading_of(version_at(workspace, name, as_of), target_columns, timezone) as reading:
        names = list(reading.types)
        try:
            copy_in(connection, create_temporary(connection, table, reading.types), names, reading.batches())
        except errors.DataError as error:
            raise refused_by_postgresql(reading, error) from None
    return names


@contextmanager
def reading_of(version: UploadVersion, target_columns: Mapping[str, str], timezone: str) -> Iterator[Reading]:
    with on_disk(version.file) as path:
        label = f"The upload {version.upload} (version {version.number})"
        source = open_source(path, label, ReadOptions(**version.options))
        stored = plain_names(source.header)
        names = _names(stored, match_names(source.header, target_columns))
        plan = {
            index: (name, target_columns.get(name, version.columns[stored[index]]))
            for index, name in enumerate(names)
            if stored[index] in version.columns
        }
        yield Reading(source, plan, timezone)


def _names(stored: list[str], matched: Mapping[int, str]) -> list[str]:
    others = iter(plain_names([name for index, name in enumerate(stored) if index not in matched], matched.values()))
    return [matched.get(index) or next(others) for index in range(len(stored))]


def upload_preview(workspace: Workspace, name: str, target_columns: Mapping[str, str]) -> Preview:
    """As a loading into these columns would see the newest version."""
    with reading_of(version_at(workspace, name), target_columns, workspace.timezone) as reading:
        return Preview(reading.types, reading.first_rows(PREVIEW_ROWS))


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
