"""Sending batches of rows to PostgreSQL with COPY."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.files.options import Progress, ignore_progress
from workspaces.files.parsing.cells import Batch
from workspaces.files.parsing.columns import may_contain
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.names import quoted, sql_type

ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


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
) -> int:
    """Copy the batches into the table and return the number of rows."""
    blocks = ((copy_text(batch.columns), batch.done) for batch in batches if len(batch.rows))
    with connection.cursor() as cursor:
        with cursor.copy(f"copy {table} ({column_list(names)}) from stdin".encode()) as copy:
            for block, done in _prefetch(blocks):
                copy.write(block)
                progress("Loading", done)
        return cursor.rowcount


def _prefetch(blocks: Iterator[tuple[bytes, float]]) -> Iterator[tuple[bytes, float]]:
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
