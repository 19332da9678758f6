"""The files and the rows of a file dataset. The file readers are imported only when rows are read."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from workspaces.errors import NotFound, Refusal
from workspaces.files.options import UnreadableFile
from workspaces.files.parsing.header_names import match_names
from workspaces.models import Dataset
from workspaces.sources.base import Row
from workspaces.sources.connections import open_store
from workspaces.spec import FilesSpec
from workspaces.stores.base import Store, StoreFile
from workspaces.utilities.phrases import counted, listed
from workspaces.warehouse.connections import Connection

if TYPE_CHECKING:
    import pyarrow as pa

MAX_NAMED = 50
IsStopped = Callable[[], bool] | None


@dataclass(frozen=True)
class Listing:
    """A file dataset with a fixed list of files."""

    dataset: Dataset
    files: Sequence[StoreFile]

    @cached_property
    def spec(self) -> FilesSpec:
        return FilesSpec.model_validate(self.dataset.files)

    @property
    def columns(self) -> dict[str, str]:
        return dict(self.dataset.columns)

    @cached_property
    def version(self) -> str:
        return self.version_of(self.files)

    def version_of(self, files: Sequence[StoreFile]) -> str:
        """Return a digest of everything that decides the rows of these files."""
        dataset, marks = self.dataset, [(file.path, file.size, file.mark) for file in files]
        parts = [dataset.pk, dataset.files, dataset.columns, dataset.workspace.timezone, marks]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @property
    def summary(self) -> str:
        count, paths = counted(len(self.files), "file"), listed([file.path for file in self.files], MAX_NAMED)
        return f"{self.dataset} is {count} in {self.spec.connection} (version {self.version[:12]}): {paths}."

    def names_in(self, header: Sequence[str], file: str = "A file") -> dict[str, str]:
        """Return the header under which a file has each of the dataset's columns. Further ones are left out."""
        return {name: header[index] for name, index in self.positions_in(header, file).items()}

    def positions_in(self, header: Sequence[str], file: str) -> dict[str, int]:
        if self.spec.options.no_header and not any(header):
            found = dict(zip(self.columns, range(len(header)), strict=False))
        else:
            found = {name: index for index, name in match_names(header, self.columns).items()}
        if lacking := [name for name in self.columns if name not in found]:
            raise UnreadableFile(
                f"{file} lacks {listed(lacking)}, which the dataset {self.dataset} has. Its header is: "
                f"{', '.join(filter(None, header))}. Correct the file, or the dataset's columns."
            )
        return {name: found[name] for name in self.columns}

    @contextmanager
    def opened(self, is_stopped: IsStopped = None) -> Iterator["FileRows"]:
        # A shared dataset is read with its own workspace's permission.
        with open_store(self.dataset.workspace, self.spec.connection, is_stopped) as store:
            yield FileRows(self, store)


@dataclass(frozen=True)
class FileRows:
    """Every method raises if a file has changed since it was listed."""

    listing: Listing
    store: Store

    def require_unchanged(self) -> None:
        present = {file.path: file for file in self.store.matching(self.listing.spec.path)}
        for file in self.listing.files:
            if not file.is_same_as(present.get(file.path)):
                raise self.store.changed(file)

    def batches(self, files: Sequence[StoreFile] | None = None) -> Generator[list["pa.Array"], None, None]:
        """Yield the rows of these files, by default of all, as PostgreSQL's text under the dataset's columns."""
        from workspaces.files.readers.opening import open_source
        from workspaces.files.reading import Reading
        from workspaces.sources.store_staging import read_options

        listing = self.listing
        columns, options = listing.columns, read_options(listing.spec.options)
        for file in listing.files if files is None else files:
            with self.store.on_disk(file) as path:
                source = open_source(path, file.path, options, columns)
                plan = {
                    at: (name, columns[name]) for name, at in listing.positions_in(source.header, file.path).items()
                }
                reading = Reading(source, plan, listing.dataset.workspace.timezone)
                reading.left_out = []
                for batch in reading.batches():
                    by_name = dict(zip(reading.types, batch.columns, strict=True))
                    yield [by_name[name] for name in columns]


def present_files(dataset: Dataset) -> Listing:
    """List the files that match now, complete or not."""
    listing = Listing(dataset, ())
    with listing.opened() as rows:
        return replace(listing, files=rows.store.matching(listing.spec.path))


def list_files(dataset: Dataset, is_stopped: IsStopped = None) -> Listing:
    """List the dataset's files. Raise if there are none, or if one is still being written."""
    listing = Listing(dataset, ())
    with listing.opened(is_stopped) as rows:
        try:
            return replace(listing, files=rows.store.all_whole(listing.spec.path))
        except Refusal as refusal:
            refusal.args = (f"The file dataset {dataset} cannot be read. {refusal}",)
            raise


def stage_files(connection: Connection, table: str, listing: Listing, is_stopped: IsStopped) -> str:
    """Copy all rows into a new temporary table, and return its quoted name."""
    import pyarrow as pa

    from workspaces.files.copying import copy_arrow, create_temporary

    staged, names = create_temporary(connection, table, listing.columns), list(listing.columns)
    with listing.opened(is_stopped) as rows:
        copy_arrow(connection, staged, names, (pa.record_batch(batch, names=names) for batch in rows.batches()))
    return staged


def first_rows(listing: Listing, count: int, path: str = "", offset: int = 0) -> list[Row]:
    """Return rows from the start of one file, or of all."""
    files = [file for file in listing.files if path in ("", file.path)]
    if path and not files:
        raise NotFound(f"{path} is not among the files of {listing.dataset}.")
    with listing.opened() as rows, closing(rows.batches(files)) as batches:
        end = offset + count
        found = (row for batch in batches for row in zip(*(column[:end].to_pylist() for column in batch), strict=True))
        return list(islice(found, offset, end))
