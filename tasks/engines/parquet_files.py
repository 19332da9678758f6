"""Deciding whether an engine can read a file dataset's Parquet files where they lie.

It can if a cast gives each column the values that Tierflow's own reader would. Other files get a columnar copy.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import parquet, types

from tasks.engines.inputs import Input
from workspaces.columnar.values import Column, decimal_type
from workspaces.files.arrow_values import MAX_DIGITS, arrow_type
from workspaces.sources.file_datasets import Listing

KEPT_LAYOUTS = 64


class Group(NamedTuple):
    """Files that store the dataset's columns in the same way."""

    paths: list[Path]
    fields: dict[str, tuple[str, pa.DataType]]
    """For each column of the dataset, its name and its type in the files."""


class Layout(NamedTuple):
    columns: list[Column]
    groups: list[Group]

    @property
    def paths(self) -> list[Path]:
        return [path for group in self.groups for path in group.paths]


layouts: dict[tuple[str, int], Layout | None] = {}


@contextmanager
def in_place(found: Input) -> Iterator[Layout | None]:
    """Yield the layout, if the files are in a folder of this host. At the end, raise if one of them has changed."""
    if (listing := found.listing) is None:
        yield None
        return
    with listing.opened() as rows:
        paths = []
        for file in listing.files:
            found.session.stop_if_asked()
            if (path := rows.local_path(file)) is None:
                break
            paths.append(path)
        key = (listing.version, hash(tuple(paths)))
        if (layout := layouts.get(key)) is None and key not in layouts and len(paths) == len(listing.files):
            if len(layouts) >= KEPT_LAYOUTS:
                layouts.clear()
            layouts[key] = layout = layout_of(listing, paths)
        try:
            yield layout
        finally:
            # This also explains an error that the change has caused.
            for file in listing.files if layout else ():
                rows.local_path(file)


def layout_of(
    listing: Listing, paths: Sequence[Path], read_schema: Callable[[Path], pa.Schema] = parquet.read_schema
) -> Layout | None:
    """Return the layout of the listing's files at these paths, or None if they need Tierflow's own readers."""
    if listing.spec.options.model_dump(exclude_defaults=True):
        return None
    grouped = defaultdict(list)
    for file, path in zip(listing.files, paths, strict=True):
        try:
            schema = read_schema(path)
        except (pa.ArrowException, OSError, UnicodeError):
            return None
        # Engines ignore the case of a name.
        if len({name.lower() for name in schema.names}) < len(schema.names):
            return None
        names = listing.names_in(schema.names, file.path)
        grouped[tuple((column, (name, _plain(schema.field(name).type))) for column, name in names.items())].append(path)
    groups = [Group(group, dict(fields)) for fields, group in grouped.items()]
    kinds = {
        name: _exact_type(kind, {each.fields[name][1] for each in groups}) for name, kind in listing.columns.items()
    }
    columns = [Column(name, kind) for name, kind in kinds.items() if kind]
    return Layout(columns, groups) if len(columns) == len(kinds) else None


def _plain(stored: pa.DataType) -> pa.DataType:
    stored = stored.value_type if types.is_dictionary(stored) else stored
    return pa.string() if types.is_large_string(stored) or types.is_string_view(stored) else stored


def _exact_type(declared: str, stored: set[pa.DataType]) -> str | None:
    """Return the type to cast the stored types to. A cast may fail, but must not change a value."""
    stored, wanted = stored - {pa.null()}, arrow_type(declared)
    if declared.startswith("numeric"):
        if not all(types.is_integer(each) or (types.is_decimal128(each) and each.scale >= 0) for each in stored):
            return None
        sizes = [(20, 0) if types.is_integer(each) else (each.precision - each.scale, each.scale) for each in stored]
        whole, scale = (max(each) for each in zip((0, 0), *sizes, strict=True))
        if wanted:
            return declared if scale <= wanted.scale else None
        return decimal_type(whole, scale) if declared == "numeric" and whole + scale <= MAX_DIGITS else None
    if declared in ("integer", "bigint"):
        fits = all(map(types.is_integer, stored))
    elif declared.startswith("timestamp"):
        fits = all(types.is_timestamp(each) and bool(each.tz) == (declared == "timestamptz") for each in stored)
    else:
        fits = wanted is not None and stored <= {wanted}
    return declared if fits else None
