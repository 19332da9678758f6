"""The indexes that Tierflow adds by itself, so that replacing a few rows does not read a whole table."""

from collections.abc import Sequence
from contextlib import suppress
from uuid import uuid4

from psycopg import errors

from workspaces.utilities.supervision import interruptible
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import column_list
from workspaces.warehouse.locks import waiting_at_most
from workspaces.warehouse.names import quoted

LARGE_BYTES = 2 * 1024 * 1024
"""Reading a smaller table takes about as long as planning a query."""
MAX_COLUMNS = 3
MAX_FOR_PART = 4
INDEXES = r"""
    select tierflow.index_columns(oid), relname ~ '\$automatic \w{8}$' from pg_index, pg_class
    where indrelid = to_regclass(%s) and oid = indexrelid and indisvalid and indpred is null and indexprs is null
"""


def is_large(owner: Connection, table: str) -> bool:
    return bool(owner.execute("select where tierflow.stored_size(%s) > %s", [table, LARGE_BYTES]).rowcount)


def ensure_index(owner: Connection, dataset: str, part: str, equal: Sequence[str], ranged: Sequence[str] = ()) -> None:
    """Make sure that an index finds the part's rows by single values of `equal` and a range of one of `ranged`.

    The caller has the turn to write the part. Its work is only slower without the index, so a failure is ignored.
    """
    columns = [*equal, *ranged[:1]][:MAX_COLUMNS]
    singles = min(len(equal), MAX_COLUMNS)
    present = owner.execute(INDEXES, [part]).fetchall()
    # The order of the columns with single values does not matter.
    starts = [(set(names[:singles]), names[singles : len(columns)]) for names, _ in present]
    is_served = not columns or (set(columns[:singles]), columns[singles:]) in starts
    if is_served or sum(is_automatic for _, is_automatic in present) >= MAX_FOR_PART:
        return
    name = quoted(f"{dataset[:40]}$automatic {uuid4().hex[:8]}")
    failures = (errors.LockNotAvailable, errors.DeadlockDetected, errors.ProgramLimitExceeded, errors.DiskFull)
    with (
        suppress(*failures, errors.ConfigurationLimitExceeded),
        waiting_at_most(owner),
        interruptible(owner.cancel_safe),
    ):
        owner.execute(f"create index {name} on {part} ({column_list(columns)})")


def automatic_indexes(owner: Connection, table: Table) -> list[list[str]]:
    found = (names for part in table.family for names, is_automatic in owner.execute(INDEXES, [part]) if is_automatic)
    return [list(names) for names in sorted(set(map(tuple, found)))]
