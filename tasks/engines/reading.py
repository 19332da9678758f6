"""Running a query on an engine outside PostgreSQL for a page, under the read-only login."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tasks.transaction.transaction import send_call
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.sources.file_datasets import Listing, list_files
from workspaces.utilities.supervision import interruptible
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import SCHEMA_ENDINGS, Site
from workspaces.warehouse.queries import reading


@dataclass(frozen=True)
class ReaderSession:
    """Implements tasks.engines.inputs.Session."""

    site: Site
    datasets: Collection[str]
    connection: Connection
    stopped: threading.Event = field(default_factory=threading.Event)

    def call(self, function: str, parameters: Sequence[str]) -> Any:
        return send_call(self.connection, function, parameters)

    def connect(self) -> Connection:
        return self.connection

    def listing(self, schema: str, code: str) -> Listing | None:
        codes = {schema.removesuffix(ending) for ending in SCHEMA_ENDINGS}
        found = Dataset.objects.filter(workspace__code__in=codes, code=code, files__isnull=False)
        dataset = next((each for each in found if each.workspace.schema(each.environment) == schema), None)
        return list_files(dataset, self.stopped.is_set) if dataset else None

    def stop_if_asked(self) -> None:
        if self.stopped.is_set():
            raise Refusal("The query was stopped.")

    def note_copy(self, code: str, seconds: float) -> None:
        pass


@contextmanager
def reader_session(site: Site, datasets: Collection[str]) -> Iterator[ReaderSession]:
    """Yield a session that has the time limit of a page's query."""
    with reading(site) as connection:
        session = ReaderSession(site, datasets, connection)
        with interruptible(session.stopped.set):
            yield session
