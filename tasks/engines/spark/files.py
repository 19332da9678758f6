"""Letting the cluster read a file dataset's Parquet files where they lie."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet, types

from tasks.engines.inputs import Input
from tasks.engines.parquet_files import KEPT_LAYOUTS, Group, Layout, layout_of
from tasks.engines.spark.tables import Relation, as_column, parquet_files, selecting
from variables.sql.spark import spark_name
from workspaces.columnar.values import Column
from workspaces.files.arrow_values import ARROW_TYPES
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.base import StoreConnector
from workspaces.sources.connectors.spark import SparkConnector
from workspaces.sources.file_datasets import Listing
from workspaces.stores.base import Store, StoreError

MAX_GROUPS = 16
"""Each group nests the request more deeply, and the server limits that."""
UNREADABLE_PATH = re.compile(r"(^|/)[_.][^/]*$|\._COPYING_$|:")
"""Spark skips such files without a word, or takes their names for addresses."""
STORED_TYPES = {kind: name for name, kind in ARROW_TYPES.items()} | {
    pa.int8(): "tinyint",
    pa.int16(): "smallint",
    pa.uint8(): "smallint",
    pa.uint16(): "integer",
    pa.uint32(): "bigint",
    pa.uint64(): "numeric(20,0)",
    pa.null(): "void",
}

layouts: dict[str, Layout | None] = {}


@contextmanager
def files_in_place(found: Input, spark: SparkConnector) -> Iterator[Relation | None]:
    """Yield the rows, or None if the files need Tierflow's own readers. At the end, raise if a file has changed."""
    if not (listing := found.listing):
        yield None
        return
    connector = usable_connector(listing.dataset.workspace, listing.spec.connection, StoreConnector)  # type: ignore[type-abstract]
    with listing.opened(found.is_stopped) as rows:
        if not (url := spark.url_of(connector)) or not (layout := _layout(listing, rows.store)):
            yield None
            return
        try:
            yield reduce(_union, (_rows(url, group, layout.columns) for group in layout.groups))
        finally:
            # This also explains an error that the change has caused.
            _require_unchanged(listing, rows.store)


def _layout(listing: Listing, store: Store) -> Layout | None:
    def read_schema(path: Path) -> pa.Schema:
        try:
            return store.read_with(path.as_posix(), parquet.read_schema)
        except StoreError as error:
            raise (error.__cause__ if isinstance(error.__cause__, pa.ArrowInvalid) else error) from None

    if listing.version not in layouts:
        if any(UNREADABLE_PATH.search(file.path) for file in listing.files):
            return None
        layout = layout_of(listing, [Path(file.path) for file in listing.files], read_schema)
        _require_unchanged(listing, store)
        stored = [kind for group in layout.groups for _, kind in group.fields.values()] if layout else []
        if len(layouts) >= KEPT_LAYOUTS:
            layouts.clear()
        is_readable = layout and len(layout.groups) <= MAX_GROUPS and all(map(_column_type, stored))
        layouts[listing.version] = layout if is_readable else None
    return layouts.get(listing.version)


def _require_unchanged(listing: Listing, store: Store) -> None:
    present = {file.path: file for file in store.matching(listing.spec.path)}
    for file in listing.files:
        if not file.is_same_as(present.get(file.path)):
            raise store.changed(file)


def _column_type(stored: pa.DataType) -> str:
    """Return the type as which Spark reads a stored one, or "" if it cannot do so exactly."""
    if types.is_decimal(stored):
        return f"numeric({stored.precision},{stored.scale})"
    if types.is_timestamp(stored):
        return "" if stored.unit == "ns" else "timestamptz" if stored.tz else "timestamp"
    return STORED_TYPES.get(stored, "")


def _rows(url: str, group: Group, columns: list[Column]) -> Relation:
    stored = {name: Column(field, _column_type(kind)) for name, (field, kind) in group.fields.items()}
    values = {name: spark_name(each.name) for name, each in stored.items() if each.type != "void"}
    files = parquet_files([f"{url}/{path.as_posix()}" for path in group.paths], [stored[name] for name in values])
    return selecting(files, (as_column(values.get(each.name, "null"), each) for each in columns))


def _union(left: Relation, right: Relation) -> Relation:
    return {"set_op": {"left_input": left, "right_input": right, "set_op_type": "SET_OP_TYPE_UNION", "is_all": True}}
