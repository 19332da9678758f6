"""How an engine reads a file dataset: each file where it lies, or else a Parquet copy of that one file.

A Parquet file is read in place if a cast gives each column the values that Tierflow's own reader would.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa
from pyarrow import parquet, types

from tasks.engines.inputs import Input
from workspaces.columnar.copies import scratch_folder
from workspaces.columnar.spool import Spool, write_parquet, write_spool
from workspaces.columnar.values import Column, measured, widest
from workspaces.files.arrow_values import arrow_type
from workspaces.sources.file_datasets import FileRows
from workspaces.stores.base import MAX_FILES, StoreFile
from workspaces.utilities.phrases import counted

LARGEST_INTEGER_DIGITS = 20
MAX_FOOTER_BYTES = 256 * 2**20


class Storage(NamedTuple):
    """How a file, or its copy, stores the dataset's columns. Files that agree in this are read together."""

    fields: tuple[tuple[str, pa.DataType], ...]
    """The name and the type that each column has there."""
    is_copy: bool = False


class Form(NamedTuple):
    columns: tuple[Column, ...]
    """What the dataset's columns would be if it had only this file."""
    storage: Storage


class Layout(NamedTuple):
    columns: list[Column]
    groups: dict[Storage, list[StoreFile]]


class KnownForms(dict[str, Form | None]):
    """The forms that this process has read, by the version of each file. Equal ones are kept once."""

    def __init__(self) -> None:
        self.distinct: dict[Form | None, Form | None] = {}

    def note(self, version: str, form: Form | None) -> None:
        if len(self) >= 2 * MAX_FILES:
            self.clear()
            self.distinct.clear()
        self[version] = self.distinct.setdefault(form, form)


forms_of_files, forms_of_copies = KnownForms(), KnownForms()


@dataclass
class Files:
    """The files of one input, while a query reads them."""

    found: Input
    rows: FileRows
    copying_seconds: list[float] = field(default_factory=list)

    @cached_property
    def versions(self) -> dict[StoreFile, str]:
        return {file: self.rows.listing.version_of([file]) for file in self.rows.listing.files}

    def forms_in_place(self, files: Sequence[StoreFile]) -> dict[StoreFile, Form]:
        """Return the form of each of these files that needs no copy."""
        if self.rows.listing.spec.options.model_dump(exclude_defaults=True):
            return {}
        forms = {file: forms_of_files.get(self.versions[file]) for file in files}
        if new := {file: self._read_form(file) for file in files if self.versions[file] not in forms_of_files}:
            self.rows.require_unchanged()
            for file, form in new.items():
                forms_of_files.note(self.versions[file], form)
        return {file: form for file, form in (forms | new).items() if form}

    def layout(self, in_place: dict[StoreFile, Form], copy: Callable[[StoreFile], Form]) -> Layout:
        """`copy` provides the copy of each file that is not read in place."""
        forms = {file: in_place.get(file) or copy(file) for file in self.versions}
        layout = _layout_of(forms)
        if any(column.is_too_long for column in layout.columns):
            # The files' types are too wide together, but their values may still fit.
            layout = _layout_of(forms | {file: copy(file) for file in in_place})
        return layout

    def note_copies(self, remark: str = "") -> None:
        """Report the copies that have been made since the last report."""
        if made := self.copying_seconds:
            self.found.session.note_copy(f"{counted(len(made), 'file')} of {self.found.code}{remark}", sum(made))
            made.clear()

    def form_of_copy(self, file: StoreFile, read_columns: Callable[[], Sequence[Column]]) -> Form:
        if not (form := forms_of_copies.get(self.versions[file])):
            columns = tuple(read_columns())
            form = Form(columns, Storage(tuple((column.name, column.arrow_type) for column in columns), is_copy=True))
            forms_of_copies.note(self.versions[file], form)
        return form

    def write_copy(self, file: StoreFile, destination: Path) -> None:
        """Read the file with Tierflow's own readers, and write its rows as Parquet."""
        started, listing, stop_if_asked = time.monotonic(), self.rows.listing, self.found.session.stop_if_asked
        with scratch_folder() as folder, closing(self.rows.batches([file])) as batches:
            path, timezone = folder / "spool", listing.dataset.workspace.timezone
            write_spool(path, self.found.types, timezone, batches, stop_if_asked, is_stored=False)
            with path.open("rb") as spooled:
                write_parquet(Spool(spooled, folder, stop_if_asked), destination)
        self.copying_seconds.append(time.monotonic() - started)

    def _read_form(self, file: StoreFile) -> Form | None:
        schema, listing = self.rows.store.read_with(file.path, _parquet_schema), self.rows.listing
        # Engines ignore the case of a name.
        if schema is None or len({name.lower() for name in schema.names}) < len(schema.names):
            return None
        names = listing.names_in(schema.names, file.path)
        fields = tuple((name, _plain(schema.field(name).type)) for name in names.values())
        wanted = zip(listing.columns.items(), fields, strict=True)
        columns = tuple(filter(None, (_exact_column(*column, stored) for column, (_, stored) in wanted)))
        return Form(columns, Storage(fields)) if len(columns) == len(fields) else None


@contextmanager
def opened_files(found: Input) -> Iterator[Files]:
    """Open a file dataset for a query. At the end, raise if one of its files has changed."""
    assert found.listing
    with found.listing.opened(found.is_stopped) as rows:
        try:
            yield Files(found, rows)
        finally:
            # This also explains an error that the change has caused.
            if not (found.is_stopped() or rows.store.has_failed):
                rows.require_unchanged()


def _layout_of(forms: dict[StoreFile, Form]) -> Layout:
    groups = defaultdict(list)
    for file, form in forms.items():
        groups[form.storage].append(file)
    distinct = dict.fromkeys(form.columns for form in forms.values())
    return Layout(list(map(widest, zip(*distinct, strict=True))), groups)


def _parquet_schema(file: BinaryIO) -> pa.Schema | None:
    # Arrow reports a damaged file like a failure of the store, so the bytes are fetched first.
    file.seek(0, os.SEEK_END)
    size = file.tell()
    file.seek(max(0, size - 8))
    if (ending := file.read(8))[4:] != b"PAR1":
        return None
    file.seek(max(0, size - 8 - (length := int.from_bytes(ending[:4], "little"))))
    footer = file.read(length + 8) if length < MAX_FOOTER_BYTES else b""
    try:
        return parquet.read_schema(pa.BufferReader(b"PAR1" + footer))
    except (pa.ArrowException, OSError, UnicodeError):
        return None


def _plain(stored: pa.DataType) -> pa.DataType:
    stored = stored.value_type if types.is_dictionary(stored) else stored
    return pa.string() if types.is_large_string(stored) or types.is_string_view(stored) else stored


def _exact_column(name: str, declared: str, stored: pa.DataType) -> Column | None:
    """Return the column to cast the stored type to. A cast may fail, but must not change a value."""
    wanted, is_null = arrow_type(declared), stored == pa.null()
    if declared.startswith("numeric"):
        if types.is_decimal128(stored) and stored.scale >= 0:
            whole_digits, scale = stored.precision - stored.scale, stored.scale
        elif is_null or types.is_integer(stored):
            whole_digits, scale = 0 if is_null else LARGEST_INTEGER_DIGITS, 0
        else:
            return None
        if declared == "numeric":
            return measured(name, whole_digits, scale, scale)
        fits = wanted is not None and scale <= wanted.scale
    elif declared in ("integer", "bigint"):
        fits = is_null or types.is_integer(stored)
    elif declared.startswith("timestamp"):
        fits = is_null or (types.is_timestamp(stored) and bool(stored.tz) == (declared == "timestamptz"))
    else:
        fits = wanted is not None and (is_null or stored == wanted)
    return Column(name, declared) if fits else None
