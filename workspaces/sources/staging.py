"""Reading an outside source: into a temporary table for a loading, or its first rows for a preview."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from django.db import connections

from workspaces.errors import Refusal
from workspaces.files.copying import create_temporary
from workspaces.sources.base import PREVIEW_ROWS, Preview, Source
from workspaces.utilities.supervision import Deadline, interruptible, supervised
from workspaces.warehouse.connections import Connection

POLL_SECONDS = 0.2
PREVIEW_SECONDS = 30


def stage_source(connection: Connection, table: str, source: Source, is_stopped: Callable[[], bool]) -> dict[str, str]:
    """Copy the source into a new temporary table, close it, and return its columns.

    `is_stopped` is called from another thread.
    """
    with closing(source), _cancelling(source, is_stopped):
        columns = _columns(source)
        staged = create_temporary(connection, table, columns)
        with (
            connection.cursor() as cursor,
            cursor.copy(f"copy {staged} from stdin".encode()) as copy,
            closing(source.batches()) as batches,
        ):
            for batch in batches:
                copy.write(batch)
    return columns


def preview_source(source: Source) -> Preview:
    """Return the source's columns and first rows, and close it."""
    late = Refusal(f"The preview was ended after {PREVIEW_SECONDS} seconds. Narrow the query down.")
    with closing(source), supervised(Deadline(PREVIEW_SECONDS, late)), interruptible(source.cancel):
        return Preview(_columns(source), source.first_rows(PREVIEW_ROWS))


def _columns(source: Source) -> dict[str, str]:
    columns = source.describe()
    for name, count in Counter(name for name, _ in columns).items():
        if count > 1:
            raise Refusal(f"The query returns the column {name} twice. Give each column a different name with AS.")
    if not columns:
        raise Refusal("The query returns no columns. Write a SELECT query.")
    return dict(columns)


@contextmanager
def _cancelling(source: Source, is_stopped: Callable[[], bool]) -> Iterator[None]:
    """Poll `is_stopped` in another thread, because this one may be blocked by a server that does not answer."""
    finished = threading.Event()

    def watch() -> None:
        try:
            while not finished.wait(POLL_SECONDS):
                if is_stopped():
                    source.cancel()
                    return
        finally:
            connections.close_all()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
