"""Replacing all rows of a table with many others: its key and indexes are built afterwards, in one sort each."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from psycopg.errors import LockNotAvailable, ProgramLimitExceeded

from workspaces.utilities.supervision import interruptible
from workspaces.warehouse.connections import Connection

TRUNCATED_BYTES = 32 * 1024 * 1024
"""The size above which tierflow.empty truncates a table too."""
# An index that a typology's table has from its dataset cannot be dropped by itself.
OWN_INDEXES = """
    select
        case when indisprimary then format('alter table %%s drop constraint %%I', indrelid::regclass, relname)
            else format('drop index %%s', indexrelid::regclass) end,
        case when indisprimary then format(
            'alter table %%s add constraint %%I %%s', indrelid::regclass, relname,
            (select pg_get_constraintdef(oid) from pg_constraint where conindid = indexrelid and contype = 'p')
        ) else regexp_replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON ') end
    from pg_index, pg_class
    where indrelid = %s::regclass and oid = indexrelid and not relispartition and (indisprimary or not indisunique)
"""


def lock_for_refill(owner: Connection, table: str, is_empty: bool) -> bool:
    """Take the lock that `refilling` needs, unless that would wait for a reader or keep one from a small table."""
    [(size,)] = owner.execute("select tierflow.stored_size(%s)", [table])
    if not is_empty and size <= TRUNCATED_BYTES:
        return False
    try:
        with owner.transaction():
            owner.execute(f"lock table {table} nowait")
    except LockNotAvailable:
        return False
    return True


@contextmanager
def refilling(owner: Connection, table: str) -> Iterator[bool]:
    """Empty the table for the block to fill. Yield whether COPY may freeze the rows, which saves a later rewrite."""
    indexes = owner.execute(OWN_INDEXES, [table]).fetchall()
    owner.execute(";".join([f"truncate {table}", *(drop for drop, _ in indexes)]))
    [(is_plain,)] = owner.execute("select relkind = 'r' from pg_class where oid = %s::regclass", [table])
    yield is_plain
    with interruptible(owner.cancel_safe):
        for _, create in indexes:
            # An automatic index is not worth the failure of a load, as when a text is too long for it.
            with suppress(*([ProgramLimitExceeded] if "$automatic " in create else [])), owner.transaction():
                owner.execute(create)
