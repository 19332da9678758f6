"""Sending batches of rows to PostgreSQL with COPY."""

import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pgpq import ArrowToPostgresBinaryEncoder
from psycopg import postgres
from pyarrow import types

from workspaces.files.arrow_values import ARROW_TYPES
from workspaces.files.options import Progress, ignore_progress
from workspaces.files.parsing.cells import Batch
from workspaces.files.parsing.columns import may_contain
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.frozen_rows import BINARY_HEADER, BINARY_TRAILER
from workspaces.warehouse.names import quoted, sql_type

ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
BINARY_TYPES = {kind: sql_type(name) for name, kind in ARROW_TYPES.items()} | {
    pa.int16(): "smallint",
    pa.float32(): "real",
    pa.binary(): "bytea",
}


class Block(NamedTuple):
    data: bytes
    is_binary: bool
    done: float


def create_temporary(connection: Connection, table: str, types: Mapping[str, str]) -> str:
    """Create a temporary table and return its quoted name."""
    columns = ", ".join(f"{quoted(name)} {sql_type(column_type)}" for name, column_type in types.items())
    connection.execute(f"create temporary table {quoted(table)} ({columns})".encode())
    return quoted("pg_temp", table)


def copy_in(
    connection: Connection,
    table: str,
    names: Sequence[str],
    batches: Iterable[Batch],
    progress: Progress = ignore_progress,
    freeze: bool = False,
) -> int:
    """Copy the batches into the table and return the number of rows.

    A batch travels in the binary format if each of its columns has the Arrow type of the table's column. Otherwise
    PostgreSQL parses it as text. `freeze` needs a table that was created or truncated in this transaction.
    """
    described = connection.execute(f"select {column_list(names)} from {table} limit 0".encode()).description or []
    wanted = [column.type_code for column in described]
    blocks = (_encode(batch, wanted) for batch in batches if len(batch.rows))
    count = 0
    with connection.cursor() as cursor, closing(_prefetch(blocks)) as prefetched:
        for is_binary, group in groupby(prefetched, key=lambda block: block.is_binary):
            options = f"format {'binary' if is_binary else 'text'}, freeze {freeze}"
            with cursor.copy(f"copy {table} ({column_list(names)}) from stdin ({options})".encode()) as copy:
                copy.write(BINARY_HEADER if is_binary else b"")
                for block in group:
                    copy.write(block.data)
                    progress("Loading", block.done)
                copy.write(BINARY_TRAILER if is_binary else b"")
            count += cursor.rowcount
    return count


def copy_arrow(connection: Connection, table: str, names: Sequence[str], batches: Iterable[pa.RecordBatch]) -> int:
    """Copy Arrow batches into the named columns, by position. A string is PostgreSQL's text for its column's type."""
    return copy_in(connection, table, names, (Batch(each.columns, pa.nulls(len(each)), 0) for each in batches))


def _encode(batch: Batch, wanted: Sequence[int]) -> Block:
    columns = [_simplified(column) for column in batch.columns]
    fields = list(map(_binary_field, columns, wanted))
    if all(field is not None for field in fields):
        records = pa.record_batch(fields, names=list(map(str, range(len(fields)))))
        encoder = ArrowToPostgresBinaryEncoder(records.schema)
        # The encoder holds rows back until it is finished.
        whole = b"".join([encoder.write_header(), encoder.write_batch(records), encoder.finish()])
        return Block(whole[len(BINARY_HEADER) : -len(BINARY_TRAILER)], True, batch.done)
    return Block(copy_text(list(map(_as_text, columns))), False, batch.done)


def _simplified(values: pa.Array) -> pa.Array:
    """Return the same values in the one Arrow type of their kind that the binary format is written from."""
    kind = values.type
    if types.is_dictionary(kind):
        return _simplified(values.dictionary_decode())
    if types.is_large_string(kind) or types.is_string_view(kind):
        return values.cast(pa.string())
    if types.is_timestamp(kind) and kind.unit != "ns":
        return values.cast(pa.timestamp("us", kind.tz and "UTC"))
    return values


def _binary_field(values: pa.Array, oid: int) -> pa.Array | None:
    """Return what the encoder must write for a column of this type, or None if the values have another type."""
    kind = values.type
    if kind == pa.string() and oid == postgres.types["jsonb"].oid:
        # Binary JSON is a version number and the text.
        return pc.binary_join_element_wise("\x01", values, "")
    name = "numeric" if types.is_decimal128(kind) and kind.scale >= 0 else BINARY_TYPES.get(kind)
    return values if name and postgres.types[name].oid == oid else None


def _as_text(values: pa.Array) -> pa.Array:
    if types.is_binary(values.type):
        return pa.array([None if each is None else rf"\x{each.hex()}" for each in values.to_pylist()], pa.string())
    texts = values.cast(pa.string())
    if (types.is_date(values.type) or types.is_timestamp(values.type)) and _has_early_years(texts):
        return pa.array([each and _with_era(each) for each in texts.to_pylist()], pa.string())
    return texts


def _has_early_years(texts: pa.Array) -> bool:
    return bool(pc.match_substring_regex(texts, "^(-|0000)").true_count)


def _with_era(text: str) -> str:
    """Arrow counts a year 0 and negative years, where PostgreSQL writes BC."""
    found = re.fullmatch(r"(-\d+|0000)(-.*)", text)
    return f"{1 - int(found[1]):04}{found[2]} BC" if found else text


def _prefetch(blocks: Iterator[Block]) -> Generator[Block, None, None]:
    """Yield the blocks, reading the next one in a thread while PostgreSQL receives the current one."""
    context = copy_context()  # Error messages depend on the caller's interface.
    with ThreadPoolExecutor(1) as reader:
        upcoming = reader.submit(context.run, lambda: next(blocks, None))
        while block := upcoming.result():
            upcoming = reader.submit(context.run, lambda: next(blocks, None))
            yield block


def copy_text(columns: list[pa.Array]) -> bytes:
    return join_rows([_escaped(column) for column in columns], "\t", "\n", null=r"\N")


def join_rows(columns: list[pa.Array], separator: str, line_end: str, null: str) -> bytes:
    cells = [column.fill_null(null) if column.null_count else column for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "", line_end)
    lines = pc.binary_join_element_wise(*cells, separator)
    return bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes())


def _escaped(texts: pa.Array) -> pa.Array:
    if may_contain(texts, *map(str.encode, ESCAPES)):
        for character, escape in ESCAPES.items():
            texts = pc.replace_substring(texts, character, escape)
    return texts
