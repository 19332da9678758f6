"""Bringing the files of file datasets to DuckDB.

It opens those of a folder itself, and so the copies that the disk has room for. For all others it asks the worker, one
range of bytes at a time. So the sandbox needs no network and no credentials, and the disk no room for the dataset.
"""

import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from django.conf import settings
from pyarrow import parquet

from tasks.engines.duckdb.process import Mount, Process, mount_of
from tasks.engines.duckdb.tables import View, files_view
from tasks.engines.file_layouts import Files, Form
from tasks.engines.outside import QueryFailed
from tasks.sandbox.limits import MB
from tasks.sandbox.runtime.wire import SERVED
from workspaces.columnar.copies import FILES_PREFIX, Copies, scratch_folder, tidy
from workspaces.columnar.spool import LEAST_FREE_BYTES, parquet_columns
from workspaces.stores.base import StoreFile

ONLY_DATASETS = "A query on DuckDB reads only datasets, not files or addresses"
ONLY_DATASETS_ADVICE = "Load the file into a dataset, or define a file dataset."
PATTERN = re.compile(r"[*?[\\]")
"""DuckDB would take a path with one of these for a pattern."""
ROWS, COLUMNS = "parquet", "columns"
"""The kinds of copy. Where there is no room for a file's rows, its columns spare the next query a first reading."""
SPARE_SHARE = 0.1
"""The share of the room for copies that a query leaves free, and may fill before old copies are deleted."""


class Source:
    """A file dataset, with those of its files that need no copy."""

    def __init__(self, files: Files) -> None:
        self.files, listed = files, files.rows.listing.files
        paths = zip(listed, files.rows.store.local_paths(listed), strict=False)
        self.in_place = files.forms_in_place(listed)
        self.local = {file: path for file, path in paths if file in self.in_place and not PATTERN.search(str(path))}


def mounts_for(sources: Iterable[Source]) -> frozenset[Mount]:
    folders = ({path.parent for path in source.local.values()} for source in sources)
    return frozenset(mount_of(Path(os.path.commonpath(each))) for each in folders if each)


class Supply(ExitStack):
    """The files that one query may read."""

    def __init__(self, process: Process) -> None:
        super().__init__()
        self.process = process
        self.local: dict[str, str | None] = {}
        """The paths that DuckDB may open in the stores, each with its version."""
        self.served: dict[str, tuple[Files, StoreFile, bool]] = {}
        """By address: the files that DuckDB asks for, and whether it gets their copies."""
        self.passing: dict[str, Path] = {}
        """By version: the few copies that exist only while DuckDB reads them. The latest used comes last."""
        self.room, self.new_bytes = settings.COLUMNAR_MB * MB * (1 - SPARE_SHARE), 0

    @cached_property
    def folder(self) -> Path:
        (folder := self.process.inbox / secrets.token_hex()).mkdir()
        self.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    @cached_property
    def scratch(self) -> Path:
        return self.enter_context(scratch_folder())

    def view(self, source: Source) -> View:
        files, copies = source.files, dict[StoreFile, str]()

        def copy(file: StoreFile) -> Form:
            path = self.provide_copy(files, file)
            copies[file] = str(path) if path.suffix == f".{ROWS}" else self.serve(files, file, is_copy=True)
            return files.form_of_copy(file, lambda: parquet_columns(path))

        def address(file: StoreFile) -> str:
            return copies.get(file) or str(source.local.get(file) or self.serve(files, file, is_copy=False))

        layout = files.layout(source.in_place, copy)
        self.local |= {str(path): files.versions[file] for file, path in source.local.items()}
        self.keep_only(files, copies)
        files.note_copies()
        self.callback(files.note_copies, ", for which TIERFLOW_COLUMNAR_MB or the disk has no room,")
        groups = {storage: list(map(address, members)) for storage, members in layout.groups.items()}
        return files_view(files.found.code, layout.columns, groups)

    def serve(self, files: Files, file: StoreFile, is_copy: bool) -> str:
        address = f"{SERVED}{files.versions[file]}{'.copy' * is_copy}"
        self.served[address] = files, file, is_copy
        return address

    def read(self, address: str, start: int, length: int) -> tuple[int, bytes]:
        """Return a file's size, and a range of its bytes."""
        if address not in self.served:
            raise QueryFailed(ONLY_DATASETS, advice=ONLY_DATASETS_ADVICE)
        files, file, is_copy = self.served[address]
        if not is_copy:
            return file.size, files.rows.store.read_range(file, start, length)
        with self.passing_copy(files, file).open("rb") as opened:
            return opened.seek(0, os.SEEK_END), os.pread(opened.fileno(), length, start)

    def provide_copy(self, files: Files, file: StoreFile) -> Path:
        """Return the path of the file's copy, or only of its columns if there is no room."""
        files.found.session.stop_if_asked()
        copies = _copies(files, files.versions[file])
        rows, columns = (self.folder / f"{files.versions[file]}.{kind}" for kind in (ROWS, COLUMNS))
        if not copies.link(ROWS, rows):
            if copies.link(COLUMNS, columns):
                if not self.has_room(int(parquet.read_schema(columns).metadata[b"bytes"])):
                    return columns
                columns.unlink()
            with copies.making(files.found.session.stop_if_asked):
                if not copies.link(ROWS, rows) and not self.make_copy(files, file, rows, columns):
                    return columns
        self.room -= rows.stat().st_size
        return rows

    def make_copy(self, files: Files, file: StoreFile, rows: Path, columns: Path) -> bool:
        """Return whether the rows are kept."""
        copies, made = _copies(files, files.versions[file]), self.passing_copy(files, file)
        if is_kept := self.has_room(size := made.stat().st_size):
            copies.add(ROWS, made)
            self.passing.pop(files.versions[file]).rename(rows)
            self.new_bytes += size
        else:
            schema, alone = parquet.read_schema(made), made.with_suffix(f".{COLUMNS}")
            parquet.write_metadata(schema.with_metadata(schema.metadata | {b"bytes": str(size)}), alone)
            copies.add(COLUMNS, alone)
            alone.rename(columns)
        if self.new_bytes > settings.COLUMNAR_MB * MB * SPARE_SHARE:
            self.new_bytes = 0
            tidy()
        return is_kept

    def has_room(self, size: int) -> bool:
        # The copies that follow need room on the disk too, while they are read.
        return size <= self.room and shutil.disk_usage(self.folder).free > 2 * LEAST_FREE_BYTES + 4 * size

    def passing_copy(self, files: Files, file: StoreFile) -> Path:
        """The same file always gives the same bytes, so a copy can be deleted and made again."""
        version = files.versions[file]
        if not (path := self.passing.pop(version, None)):
            while len(self.passing) > 2 * settings.DUCKDB_THREADS:
                self.passing.pop(next(iter(self.passing))).unlink()
            files.write_copy(file, path := self.scratch / version)
        self.passing[version] = path
        return path

    def keep_only(self, files: Files, copied: Collection[StoreFile]) -> None:
        _copies(files, "").delete_all_but({FILES_PREFIX + files.versions[file] for file in copied})
        if files.copying_seconds:
            tidy()


def _copies(files: Files, version: str) -> Copies:
    return Copies(files.found.schema, files.found.code, FILES_PREFIX + version)
