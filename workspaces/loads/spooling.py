"""Keeping the batches of a load as a spool, so that no engine has to read them out of PostgreSQL again."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress

import psycopg
import pyarrow as pa

from workspaces.columnar.copies import SPOOL, Copies, scratch_folder
from workspaces.columnar.spool import NoRoom, SpoolWriter
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import quoted

LEAST_ROWS = 100_000
"""Fewer rows come out of PostgreSQL in a moment."""
FAILURES = (OSError, NoRoom, psycopg.Error, pa.ArrowException)


class LoadSpool(ExitStack):
    """The spool of rows that replace all of a dataset's. If anything goes wrong, the work goes on without it."""

    def __init__(self, types: Mapping[str, str], timezone: str) -> None:
        super().__init__()
        self.types, self.timezone = types, timezone
        self.waiting: list[pa.RecordBatch] = []
        self.rows, self.has_failed = 0, False
        self.writer: SpoolWriter | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        self.rows += len(batch)
        if self.has_failed:
            return
        self.waiting.append(batch)
        if self.rows >= LEAST_ROWS or sum(each.nbytes for each in self.waiting) > 64 * 2**20:
            try:
                self._write_waiting()
            except FAILURES:
                self.abandon()

    def abandon(self) -> None:
        self.has_failed = True
        self.waiting.clear()
        self.close()

    def _write_waiting(self) -> None:
        if self.writer is None:
            self.path = self.enter_context(scratch_folder()) / SPOOL
            self.writer = self.enter_context(SpoolWriter(self.path, self.types, self.timezone))
        while self.waiting:
            batch = self.waiting.pop(0)
            present = set(batch.schema.names)
            self.writer.add([batch[name] if name in present else pa.nulls(len(batch)) for name in self.types])

    def keep(self, owner: Connection, schema: str, code: str, rows: int) -> None:
        """Keep it under the version that the load has recorded. If the load does not commit, nothing asks for it."""
        if self.writer and not self.has_failed and rows == self.rows:
            [(version,)] = owner.execute("select tierflow.content_version(%s)", [quoted(schema, code)])
            with suppress(*FAILURES):
                self._write_waiting()
                self.writer.end()
                Copies(schema, code, version).keep(SPOOL, self.path)

    def close(self) -> None:
        with suppress(OSError):
            super().close()
