"""The partitions of a dataset with `partition_by`: one for each month of a time, or for each value of another type.

A writer owns no table, so it cannot create one. Rows that have no partition yet go to their part's remainder, which is
PostgreSQL's default partition. `distribute` moves them afterwards. Until then they are read like all others.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from uuid import uuid4

from psycopg import errors

from workspaces.errors import Refusal
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.frozen_rows import fill_frozen
from workspaces.warehouse.locks import lock_against_readers, waiting_at_most
from workspaces.warehouse.names import PARTITION_SCHEMA, TIME_TYPES, literal, quoted

MAX_PARTITIONS = 1000
"""A dataset's typologies share these equally. A query that reads all partitions locks each one and its indexes."""
MAX_VALUE_BYTES = 200
LOCK_ATTEMPTS = 4
HIDING = "pg_catalog.tierflow_hide_partition_bounds"
REMAINDER = """
    select partdefid::regclass::text, (select count(*) - 1 from pg_inherits where inhparent = partrelid)
    from pg_partitioned_table where partrelid = %s::regclass
"""


def partitioning(table: Table) -> str:
    """Return the clause that makes a part of the table partitioned, if it should be."""
    if not table.partition_by:
        return ""
    return f" partition by {'range' if _is_monthly(table) else 'list'} ({quoted(table.partition_by)})"


def create_remainder(table: Table, part: str) -> list[str]:
    return [f"create table {_new_name(table, 'remainder')} partition of {part} default"] if table.partition_by else []


def distribute(owner: Connection, table: Table, typologies: Collection[str] | None = None) -> None:
    """Give the rows in the remainders their partitions.

    This never fails the write before it. If a part is in use or the disk is full, its rows wait for its next write.
    """
    for typology in (typologies or table.typologies or [""]) if table.partition_by else ():
        part = Part(owner, table, table.partition(typology))
        with suppress(Refusal, errors.OperationalError, errors.UndefinedTable), waiting_at_most(owner):
            if part.has_rows_to_move():
                # Copying would be in vain if the readers never leave a gap.
                with owner.transaction(force_rollback=True):
                    part.lock_briefly()
                owner.execute(f"lock table {part.sql} in share row exclusive mode")
                part.split()


@dataclass(frozen=True)
class Part:
    owner: Connection
    table: Table
    sql: str

    def has_rows_to_move(self) -> bool:
        remainder, room = self._remainder()
        query = f"select from {remainder} where {self._is_fit} limit 1"
        return room > 0 and bool(self.owner.execute(query).rowcount)

    def split(self, rows: str = "") -> None:
        """Replace the remainder with new partitions and a new remainder, which hold its rows or those of a query."""
        remainder, room = self._remainder()
        column, source = quoted(self.table.partition_by), f"({rows or f'table {remainder}'}) as kept"
        groups = self.owner.execute(
            f"select value::text, count from (select {self._group} as value, count(*) from {source} "
            f"where {self._is_fit} group by 1 order by 1 desc limit {max(room, 0)}) as groups order by groups.value"
        ).fetchall()
        names = [_new_name(self.table, "part") for _ in groups]
        new_remainder = _new_name(self.table, "remainder")
        self.owner.execute(
            ";".join(f"create table {name} (like {remainder} including indexes)" for name in [*names, new_remainder])
        )
        moved = f"{self._is_fit} and {column} >= {self._start(groups[0][0])}" if groups else "false"
        if groups:
            counted = [(name, size) for name, (_, size) in zip(names, groups, strict=True)]
            fill_frozen(self.owner, f"select * from {source} where {moved} order by {column}", counted)
        fill_frozen(self.owner, f"select * from {source} where ({moved}) is not true", [(new_remainder, None)])
        self.owner.execute(f"analyze {', '.join([*names, new_remainder])}")
        self.lock_briefly()
        if groups:
            self._hide_bounds()
        bounds = [*(self._bound(value) for value, _ in groups), "default"]
        attaching = (
            f"alter table {self.sql} attach partition {name} {bound}"
            for name, bound in zip([*names, new_remainder], bounds, strict=True)
        )
        self.owner.execute(";".join([f"drop table {remainder}", *attaching]))

    def lock_briefly(self) -> None:
        attempts = count(1)

        def give_up(_: str) -> None:
            if next(attempts) >= LOCK_ATTEMPTS:
                raise Refusal(f"A query is using {self.table.name}. Try again when it has ended.")

        lock_against_readers(self.owner, [self.sql], give_up)

    def _hide_bounds(self) -> None:
        """The function comes from restrictions.sql, which a superuser may not have run on an outside server."""
        if self.owner.execute("select where to_regproc(%s) is not null", [HIDING]).rowcount:
            self.owner.execute(f"select {HIDING}()")

    def _remainder(self) -> tuple[str, int]:
        """Return the remainder's name, and how many more partitions the part may have."""
        [(name, partitions)] = self.owner.execute(REMAINDER, [self.sql])
        return name, MAX_PARTITIONS // max(len(self.table.typologies), 1) - partitions

    @property
    def _is_fit(self) -> str:
        """Return the condition for a row to have a partition of its own."""
        column = quoted(self.table.partition_by)
        if _is_monthly(self.table):
            return f"{column} >= '1000-01-01' and {column} < '9999-01-01'"
        return f"octet_length({column}::text) <= {MAX_VALUE_BYTES}"

    @property
    def _group(self) -> str:
        column = quoted(self.table.partition_by)
        if not _is_monthly(self.table):
            return column
        # Months begin in UTC, because a workspace's zone can change.
        is_instant = dict(self.table.columns)[self.table.partition_by] == "timestamptz"
        return f"date_trunc('month', {column}{' at time zone ' + literal('UTC') if is_instant else '::timestamp'})"

    def _start(self, value: str) -> str:
        # A type without a zone ignores the offset.
        return literal(f"{value}+00" if _is_monthly(self.table) else value)

    def _bound(self, value: str) -> str:
        if not _is_monthly(self.table):
            return f"for values in ({self._start(value)})"
        year, month = divmod(int(value[:4]) * 12 + int(value[5:7]), 12)
        return f"for values from ({self._start(value)}) to ({self._start(f'{year:04}-{month + 1:02}-01 00:00:00')})"


def _is_monthly(table: Table) -> bool:
    return dict(table.columns)[table.partition_by] in TIME_TYPES


def _new_name(table: Table, label: str) -> str:
    """Every login can read the name, so it must not show the partition's values."""
    return quoted(PARTITION_SCHEMA, f"{table.name[:30]} {label} {uuid4().hex[:12]}")
