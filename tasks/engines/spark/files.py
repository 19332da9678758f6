"""Bringing the files of a file dataset to the cluster: where they lie, or as a copy of each in the exchange."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import pyarrow as pa
from pyarrow import types

from tasks.engines.file_layouts import Files, Form, Storage
from tasks.engines.spark.tables import Relation, exactly, parquet_files, selecting
from variables.sql.spark import spark_name
from workspaces.columnar.copies import Copies, scratch_folder
from workspaces.columnar.spool import parquet_columns
from workspaces.columnar.values import Column
from workspaces.files.arrow_values import ARROW_TYPES
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.base import StoreConnector
from workspaces.sources.connectors.spark import SparkConnector
from workspaces.spark.exchange import Exchange
from workspaces.stores.base import FileExists, StoreFile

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


def files_table(files: Files, spark: SparkConnector, exchange: Exchange) -> Relation:
    found, listing = files.found, files.rows.listing
    url = spark.url_of(usable_connector(listing.dataset.workspace, listing.spec.connection, StoreConnector))  # type: ignore[type-abstract]
    forms = files.forms_in_place([file for file in listing.files if url and not UNREADABLE_PATH.search(file.path)])
    readable = {form for form in set(forms.values()) if all(_column_type(kind) for _, kind in form.storage.fields)}
    paths = {file: exchange.path_of_file(found.schema, found.code, version) for file, version in files.versions.items()}
    present = cache(lambda: exchange.copies_of_files(found.schema, found.code, set(paths.values())))

    def copy(file: StoreFile) -> Form:
        if paths[file] not in present():
            _send(files, file, exchange, paths[file])
        return files.form_of_copy(file, lambda: exchange.store.read_with(paths[file], parquet_columns))

    layout, parts = files.layout({file: form for file, form in forms.items() if form in readable}, copy), []
    files.note_copies()
    for storage, members in layout.groups.items():
        urls = [f"{exchange.url}/{paths[file]}" if storage.is_copy else f"{url}/{file.path}" for file in members]
        parts.append(_rows(found.code, urls, storage, layout.columns))
    return _union(parts)


def _send(files: Files, file: StoreFile, exchange: Exchange, path: str) -> None:
    found = files.found
    with Copies(found.schema, found.code, "").making(found.session.stop_if_asked):
        if not exchange.store.find(path):
            # Another host may be faster.
            with scratch_folder() as folder, suppress(FileExists):
                files.write_copy(file, made := folder / "rows.parquet")
                exchange.store.write(path, made)


def _column_type(stored: pa.DataType) -> str:
    """Return the type as which Spark reads a stored one, or "" if it cannot do so exactly."""
    if types.is_decimal(stored):
        return f"numeric({stored.precision},{stored.scale})"
    if types.is_timestamp(stored):
        return "" if stored.unit == "ns" else "timestamptz" if stored.tz else "timestamp"
    return STORED_TYPES.get(stored, "")


def _rows(code: str, urls: list[str], storage: Storage, columns: list[Column]) -> Relation:
    stored = [Column(name, _column_type(kind)) for name, kind in storage.fields]
    values = ["null" if each.type == "void" else spark_name(each.name) for each in stored]
    files = parquet_files(urls, [each for each in stored if each.type != "void"])
    return selecting(files, (exactly(code, *each) for each in zip(values, columns, strict=True)))


def _union(parts: Sequence[Relation]) -> Relation:
    """The server limits how deeply a request is nested, so the parts are joined in halves."""
    if not (half := len(parts) // 2):
        return parts[0]
    inputs = {"left_input": _union(parts[:half]), "right_input": _union(parts[half:])}
    return {"set_op": inputs | {"set_op_type": "SET_OP_TYPE_UNION", "is_all": True}}
