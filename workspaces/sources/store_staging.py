"""Reading several files of a store as one table: into a temporary table for a loading, or for a preview."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import errors

from workspaces.errors import Refusal, suggestion
from workspaces.files.copying import copy_in, create_temporary
from workspaces.files.options import ReadOptions, UnreadableFile
from workspaces.files.parsing.cells import Batch, Source
from workspaces.files.parsing.columns import AmbiguityResolver, Column
from workspaces.files.parsing.header_names import match_names, plain_names
from workspaces.files.parsing.inference import ColumnProfile
from workspaces.files.readers.opening import open_source
from workspaces.files.reading import Reading, first_rows
from workspaces.sources.base import PREVIEW_ROWS, Preview
from workspaces.sources.upload_columns import FileColumn, Layout, layout_of, loading_names
from workspaces.sources.upload_staging import MappedColumn, row_marks, staged_types
from workspaces.spec import ReadingSpec
from workspaces.stores.base import Store, StoreFile
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted, listed
from workspaces.warehouse.connections import Connection

SOURCE_FILE = "source_file"
ROWS_OF_A_FILE = 2**40
"""A staged row's number is its file's index times this, plus its number in the file."""
WIDENING = (("integer", "bigint", "numeric", "double"), ("date", "timestamp"))


@dataclass
class FetchedFile:
    file: StoreFile
    path: Path
    rows: int = 0

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()


def fetch_all(store: Store, files: Sequence[StoreFile], folder: Path) -> list[FetchedFile]:
    """Copy the files, because each is read more than once and must not change in between."""
    fetched = [FetchedFile(file, folder / str(index)) for index, file in enumerate(files)]
    for each in fetched:
        store.fetch(each.file, each.path)
    return fetched


def read_options(spec: ReadingSpec) -> ReadOptions:
    options = ReadOptions(**spec.model_dump(exclude={"allow_no_rows"}))
    return replace(options, separator="\t") if spec.separator in ("tab", r"\t") else options


def common_type(types: set[str]) -> str:
    if len(types) == 1:
        return min(types)
    plain = {kind.partition("(")[0] for kind in types}
    return next((max(plain, key=family.index) for family in WIDENING if plain and plain.issubset(family)), "text")


class PathColumn(Column):
    def convert(self, batch: Batch, resolve: AmbiguityResolver) -> pa.Array:
        return pa.repeat(self.source.name, len(batch.rows))


class StoreRows:
    """The files may differ in format and in the order of their columns, but each has the columns that are used."""

    def __init__(
        self,
        files: Sequence[FetchedFile],
        spec: ReadingSpec,
        target: Mapping[str, str],
        used: Container[str] | None,
        timezone: str,
        stop_if_asked: Callable[[], None] = lambda: None,
    ) -> None:
        """Only the columns whose names are in `used` are read. None stands for all."""
        self.files, self.spec, self.options, self.target = files, spec, read_options(spec), target
        self.used, self.timezone, self.stop_if_asked = used, timezone, stop_if_asked
        self.offered = [*self._named(files[0])[1], SOURCE_FILE]
        self.names = [name for name in self.offered[:-1] if self._is_used(name)]

    def layout(self, mapping: Mapping[str, str]) -> Layout:
        types = {name: self.target[name] for name in self.names if name in self.target and not mapping}
        for name, chosen in self.options.types.items():
            if not (found := match_names([name], self.offered)):
                problem = f"{option('types')} names {name}, which is not a column of {self.files[0].file.path}."
                raise UnreadableFile(f"{problem}{suggestion(name, self.offered)}")
            types[found[0]] = chosen
        types |= self._inferred([name for name in self.names if name not in types])
        stored = {name: FileColumn(index, types[name]) for index, name in enumerate(self.names)}
        return layout_of(stored | {SOURCE_FILE: FileColumn(len(stored), "text")}, self.target, mapping)

    def stage(self, connection: Connection, table: str, layout: Layout, rejected_rows: Iterable[int] = ()) -> list[str]:
        """Create and fill a temporary table, and return a note on each file."""
        rejected, notes = defaultdict[int, list[int]](list), list[str]()
        for number in rejected_rows:
            rejected[number // ROWS_OF_A_FILE].append(number % ROWS_OF_A_FILE)
        types, batches = staged_types(layout), self._batches(layout, rejected, notes)
        try:
            copy_in(connection, create_temporary(connection, table, types), list(types), batches)
        except (errors.DataError, errors.ProgramLimitExceeded) as error:
            paths = listed([each.file.path for each in self.files])
            raise Refusal(f"PostgreSQL refused a value among those of {paths}: {error.diag.message_primary}.") from None
        return [f"The files have the columns {', '.join(self.offered)}.", *notes]

    def preview(self, layout: Layout) -> Preview:
        return Preview(staged_types(layout), first_rows(self._batches(layout, {}, []), PREVIEW_ROWS))

    def _is_used(self, name: str) -> bool:
        return self.used is None or name in self.used

    def _named(self, fetched: FetchedFile) -> tuple[Source, dict[str, int]]:
        """Open a file, and return the position of each of its columns under the loading's name for it."""
        self.stop_if_asked()
        source = open_source(fetched.path, fetched.file.path, self.options, self.target)
        names = loading_names(plain_names(source.header), source.header, self.target)
        hidden = {*source.ignored, *(index for index, name in enumerate(names) if name == SOURCE_FILE)}
        return source, {name: index for index, name in enumerate(names) if index not in hidden}

    def _opened(self, fetched: FetchedFile) -> tuple[Source, list[int]]:
        """Open a file, and return the positions of `names` in it."""
        source, positions = self._named(fetched)
        first, own = self.files[0].file.path, set(filter(self._is_used, positions))
        if own != set(self.names):
            lacking = set(self.names) - own
            lacks, has = (source.name, first) if lacking else (first, source.name)
            raise UnreadableFile(
                f"{lacks} lacks {listed(sorted(lacking or own - set(self.names)))}, which {has} has. The header of "
                f"{source.name} is: {', '.join(filter(None, source.header))}. Correct the file, or load it separately."
            )
        return source, [positions[name] for name in self.names]

    def _inferred(self, names: Sequence[str]) -> dict[str, str]:
        found: dict[str, set[str]] = {name: set() for name in names}
        for fetched in self.files if names else ():
            source, positions = self._opened(fetched)
            profiles = {name: ColumnProfile(source, at) for name, at in zip(self.names, positions, strict=True)}
            undecided = [name for name in names if "text" not in found[name]]
            for batch in source.batches() if undecided and not source.declared_types else ():
                self.stop_if_asked()
                for name in undecided:
                    if "text" not in profiles[name].seen:
                        profiles[name].add(batch)
            for name in undecided:
                if source.declared_types:
                    found[name].add(source.declared_types[profiles[name].index])
                elif profiles[name].seen:
                    found[name].add(profiles[name].type)
        return {name: common_type(types) for name, types in found.items()}

    def _reading(self, fetched: FetchedFile, layout: Layout, rejected_rows: Iterable[int]) -> Reading:
        source, positions = self._opened(fetched)
        reading, rejected = Reading(source, {}, self.timezone), row_marks(rejected_rows)
        reading.left_out = []
        for index, (name, (position, kind)) in enumerate([*layout.visible.items(), *layout.mapped.items()]):
            zone = reading.zone_of(kind)
            if position == len(positions):
                reading.columns.append(PathColumn(source, 0, name, "text", zone))
            elif index < len(layout.visible):
                reading.columns.append(Column(source, positions[position], name, kind, zone))
            else:
                reading.columns.append(MappedColumn(rejected, source, positions[position], name, kind, zone))
        return reading

    def _batches(self, layout: Layout, rejected: Mapping[int, list[int]], notes: list[str]) -> Iterator[Batch]:
        for index, fetched in enumerate(self.files):
            reading, fetched.rows = self._reading(fetched, layout, rejected.get(index, ())), 0
            for batch in reading.batches():
                fetched.rows += len(batch.rows)
                numbers = pc.add(batch.rows.cast(pa.int64()), index * ROWS_OF_A_FILE)
                yield replace(batch, columns=[*batch.columns, numbers.cast(pa.string())])
            if not fetched.rows and not self.spec.allow_no_rows:
                raise Refusal(
                    f"{fetched.file.path} has no rows. If that is intended, use "
                    f"{option('allow_no_rows', True, label='Allow files with no rows')}."
                )
            read = f"Read {fetched.file.path}: {counted(fetched.rows, 'row')}, SHA-256 {fetched.digest}."
            notes.append(" ".join([read, *reading.notes()]))
