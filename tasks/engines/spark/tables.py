"""How Spark gets a dataset: as a Parquet file in the exchange, which is written once for each version."""

import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tasks.engines.inputs import Input
from variables.sql.spark import spark_name, spark_string
from workspaces.columnar.copies import scratch_folder
from workspaces.columnar.spool import parquet_columns, write_parquet
from workspaces.columnar.values import Column
from workspaces.errors import Refusal
from workspaces.spark.exchange import Exchange, literally
from workspaces.stores.base import FileExists

Relation = dict[str, Any]
"""A relation in the protocol of Spark Connect."""

SPARK_TYPES = {"text": "string", "jsonb": "string", "timestamp": "timestamp_ntz", "timestamptz": "timestamp_ltz"}
"""The column types that have another name in Spark."""


def selecting(relation: Relation, expressions: Iterable[str]) -> Relation:
    selected = [{"expression_string": {"expression": each}} for each in expressions]
    return {"project": {"input": relation, "expressions": selected}}


def parquet_files(urls: Sequence[str], columns: Iterable[Column]) -> Relation:
    schema = ", ".join(f"{spark_name(column.name)} {spark_type(column)}" for column in columns)
    # Without this option, a folder such as year=2026 could become a column.
    files = {"paths": list(map(literally, urls)), "options": {"recursiveFileLookup": "true"}}
    return {"read": {"data_source": {"format": "parquet", "schema": schema, **files}}}


def exactly(code: str, value: str, column: Column) -> str:
    if column.problem:
        value = f"raise_error({spark_string(column.refusal('Spark', code))})"
    # Parquet's statistics leave out NaN, so a filter that reached the file would skip rows. A product stops it here.
    unfiltered = " * 1D" if column.type == "double" else ""
    return f"cast({value} as {spark_type(column)}){unfiltered} as {spark_name(column.name)}"


def spark_type(column: Column) -> str:
    return SPARK_TYPES.get(column.type, column.type)


def sent_table(found: Input, exchange: Exchange, until_end: ExitStack) -> Relation:
    if copies := found.copies:
        path = exchange.path_of(copies.schema, copies.code, copies.version)
        if not exchange.store.find(path):
            with copies.making(found.session.stop_if_asked):
                if not exchange.store.find(path):
                    _send_version(found, exchange, path)
    else:
        with scratch_folder() as folder:
            path = until_end.enter_context(exchange.lending(_as_parquet(found, folder)))
    columns = exchange.store.read_with(path, parquet_columns)
    values = (exactly(found.code, spark_name(each.name), each) for each in columns)
    return selecting(parquet_files([f"{exchange.url}/{path}"], columns), values)


def _send_version(found: Input, exchange: Exchange, path: str) -> None:
    started = time.monotonic()
    # Another host may have been faster.
    with scratch_folder() as folder, suppress(FileExists):
        exchange.store.write(path, _as_parquet(found, folder))
    found.session.note_copy(found.code, time.monotonic() - started)
    with suppress(Refusal):
        exchange.tidy()


def _as_parquet(found: Input, folder: Path) -> Path:
    with found.spool() as spool:
        write_parquet(spool, path := folder / "rows.parquet")
    return path
