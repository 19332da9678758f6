"""The tables that a query on an engine outside PostgreSQL reads.

PostgreSQL finds, permits and locks them in the activity's own transaction, as it would for a query of its own.
"""

import json
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from workspaces.columnar.copies import SPOOL, Copies, scratch_folder
from workspaces.columnar.exporting import table_batches
from workspaces.columnar.spool import Spool, write_spool
from workspaces.columnar.values import column_type
from workspaces.errors import Refusal
from workspaces.sources.file_datasets import Listing
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import Site, quoted

Name = tuple[str | None, str]
"""A table as a query names it: its schema, if it has one, and its name."""


class Session(Protocol):
    """The transaction for which an engine runs a query: an activity's, or a preview's."""

    @property
    def site(self) -> Site: ...

    @property
    def datasets(self) -> Collection[str]:
        """Return the codes of the workspace's datasets, for suggestions."""

    def call(self, function: str, parameters: Sequence[str]) -> Any:
        """Return the result of a function of the schema tierflow, after all earlier statements have run."""

    def connect(self) -> Connection: ...

    def listing(self, schema: str, code: str) -> Listing | None:
        """Return the files of a file dataset, or None for any other table."""

    def stop_if_asked(self) -> None:
        """Raise after a cancel or a timeout. Any thread may call this, and often."""

    def note_copy(self, code: str, seconds: float) -> None:
        """Note that a dataset's copy has been made, which later queries need not wait for."""


@runtime_checkable
class WithoutRows(Protocol):
    """A session in which every table is empty, because only a query's columns are wanted."""

    def shape_of(self, schema: str | None, name: str) -> Table | None: ...


@dataclass(frozen=True)
class Input:
    session: Session
    schema: str
    code: str
    types: dict[str, str]
    version: str | None
    """None if only this transaction has these rows: it has written the table, or that is a debug copy or a view."""
    listing: Listing | None = None
    """A file dataset has its files here, and is read through `file_layouts`."""

    @property
    def table(self) -> str:
        return quoted(self.schema, self.code)

    @property
    def copies(self) -> Copies | None:
        return Copies(self.schema, self.code, self.version) if self.version else None

    def link_copy(self, kind: str, destination: Path, make: Callable[[Spool, Path], None]) -> None:
        """Put a copy of this kind at a path in a scratch folder. `make` writes it, unless it has been made before."""
        if (copies := self.copies) is None:
            with self.spool() as spool:
                make(spool, destination)
        elif not copies.link(kind, destination):
            with copies.making(self.session.stop_if_asked):
                if not copies.link(kind, destination):
                    started = time.monotonic()
                    with self.spool() as spool:
                        make(spool, destination)
                    copies.keep(kind, destination)
                    self.session.note_copy(self.code, time.monotonic() - started)

    @contextmanager
    def spool(self) -> Iterator[Spool]:
        """Open the rows: those that a load has left on this host, or else those of PostgreSQL."""
        with scratch_folder() as folder:
            path = folder / SPOOL
            if not (self.copies and self.copies.link(SPOOL, path)):
                with closing(self.batches()) as batches:
                    timezone = self.session.site.timezone
                    write_spool(path, self.types, timezone, batches, self.session.stop_if_asked, is_stored=True)
            with path.open("rb") as file:
                yield Spool(file, folder, self.session.stop_if_asked)

    def batches(self) -> Generator[list[pa.Array], None, None]:
        if not isinstance(self.session, WithoutRows):
            with self.reader() as connection:
                yield from table_batches(connection, self.table, list(self.types))

    def is_stopped(self) -> bool:
        try:
            self.session.stop_if_asked()
        except Refusal:
            return True
        return False

    @contextmanager
    def reader(self) -> Iterator[Connection]:
        if self.version is None:
            yield self.session.connect()
            return
        # Other workspaces may read this copy too, so no setting of an analyst's session may have a part in it.
        with connect_as_owner() as owner:
            owner.execute("begin isolation level repeatable read read only; set local lock_timeout = '10s'")
            [(version,)] = owner.execute("select tierflow.content_version(%s)", [self.table])
            if version != self.version:
                raise Refusal(f"The dataset {self.code} changed while it was being read. Try again.")
            yield owner


def find_inputs(session: Session, names: Collection[Name]) -> dict[Name, Input]:
    """Return the input that each name stands for. A name that PostgreSQL does not know is left out."""
    if isinstance(session, WithoutRows):
        tables = {name: table for name in names if (table := session.shape_of(*name))}
        return {
            name: Input(session, table.schema, table.name, {c: column_type(kind) for c, kind in table.columns}, None)
            for name, table in tables.items()
        }
    ordered = sorted(names, key=str)
    wanted = json.dumps([quoted(*filter(None, name)) for name in ordered])
    described = session.call("describe_inputs(tierflow.lock_inputs(%s))", [wanted])
    return {name: _input(session, found) for name, found in zip(ordered, described, strict=True) if found}


def _input(session: Session, found: dict[str, Any]) -> Input:
    schema, code = found["table"]
    types = {name: column_type(kind) for name, kind in found["columns"] or ()}
    if listing := session.listing(schema, code):
        return Input(session, schema, code, types, None, listing)
    return Input(session, schema, code, types, found["version"])
