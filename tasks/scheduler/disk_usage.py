"""Measuring how much of the embedded server's disk each query takes. PostgreSQL reports it only afterwards."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from workspaces.warehouse.connections import Connection

TEMPORARY_FILE = re.compile(r"pgsql_tmp(\d+)\.")  # the process id
TEMPORARY_TABLE = re.compile(r"t(\d+)_")  # the backend's number
LASTING_TABLE = re.compile(r"(\d+)")  # the file node
BACKENDS = """
    select number, pid, coalesce(leader_pid, pid), usename, xact_start, wait_event_type in ('Client', 'Lock', 'Timeout')
    from pg_stat_get_backend_idset() as number join pg_stat_activity on pid = pg_stat_get_backend_pid(number)
    where datname = current_database() and xact_start is not null and usename is not null
"""
# A table that is not committed yet has no visible file node, but its id is the same number.
WRITE_LOCKS = """
    select pid, coalesce(pg_relation_filenode(relation), relation),
        mode = 'AccessExclusiveLock' and pg_relation_filenode(relation) is not null
    from pg_locks join pg_database on database = pg_database.oid
    where datname = current_database() and granted and relation >= 16384
        and mode in ('RowExclusiveLock', 'AccessExclusiveLock')
"""


@dataclass(slots=True)
class Usage:
    """The bytes that one transaction has taken, with its parallel workers."""

    pid: int
    login: str
    began: datetime
    is_waiting: bool
    temporary: int = 0
    written: int = 0
    """The growth of the datasets that it writes, since the disk began to run low."""

    @property
    def total(self) -> int:
        return self.temporary + self.written


class DiskMeter:
    def __init__(self, data: Path) -> None:
        self.base = data / "base"
        self.table_sizes: Counter[int] | None = None
        self.written: dict[tuple[int, datetime], int] = {}

    def measure(self, owner: Connection, with_datasets: bool) -> list[Usage]:
        """Return the usage of each open transaction. Datasets cost more to measure, as every file is examined."""
        backends = owner.execute(BACKENDS).fetchall()
        usages = {pid: Usage(pid, *details) for _, pid, leader, *details in backends if pid == leader}
        [(database,)] = owner.execute("select oid::text from pg_database where datname = current_database()")
        files, tables = _sizes(self.base / "pgsql_tmp", TEMPORARY_FILE), _sizes(self.base / database, TEMPORARY_TABLE)
        for number, pid, leader, *_ in backends:
            if leader in usages:
                usages[leader].temporary += files[pid] + tables[number]
        sizes = _sizes(self.base / database, LASTING_TABLE) if with_datasets else None
        if sizes is not None and self.table_sizes is not None:
            self._add_growth(owner, usages, sizes - self.table_sizes)
        self.table_sizes = sizes
        self.written = {(usage.pid, usage.began): usage.written for usage in usages.values()}
        return list(usages.values())

    def _add_growth(self, owner: Connection, usages: dict[int, Usage], growth: Counter[int]) -> None:
        locks = owner.execute(WRITE_LOCKS).fetchall()
        # TRUNCATE gives a table a new file, and until the commit only its own transaction knows which.
        unclaimed = growth.total() - sum(growth[node] for node in {node for _, node, _ in locks})
        for pid, usage in usages.items():
            own = [(node, is_exclusive) for holder, node, is_exclusive in locks if holder == pid]
            usage.written = self.written.get((pid, usage.began), 0) + sum(growth[node] for node in dict(own))
            if not usage.is_waiting and any(is_exclusive for _, is_exclusive in own):
                usage.written += unclaimed


def _sizes(folder: Path, pattern: re.Pattern[str]) -> Counter[int]:
    """Return the bytes in the folder's matching entries, by the number in their names."""
    sizes: Counter[int] = Counter()
    for entry in _entries(folder):
        if found := pattern.match(entry.name):
            # Parallel workers share a folder of files.
            for file in _entries(Path(entry)) if entry.is_dir() else [entry]:
                with suppress(FileNotFoundError):
                    sizes[int(found[1])] += file.stat().st_size
    return sizes


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        yield from entries
