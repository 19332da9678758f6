"""Limits on concurrent work that hold across all processes and hosts."""

from dataclasses import dataclass
from typing import Any

from django.db import connection

TAKE = "select from generate_series(1, %s) place where pg_try_advisory_lock(hashtext(%s), place) limit 1"
COUNT = """
    select count(*) from pg_locks
    where locktype = 'advisory' and classid = hashtext(%s)::oid and objsubid = 2
        and database = (select oid from pg_database where datname = current_database())
"""


@dataclass(frozen=True)
class Quota:
    """A number of places. Each is an advisory lock in the application's database, so a crash frees it."""

    name: str
    size: int

    def take(self, cursor: Any) -> bool:
        """Hold a place until the cursor's connection is closed. Return False if none is free."""
        cursor.execute(TAKE, [self.size, self.name])
        return bool(cursor.rowcount)

    def is_full(self) -> bool:
        with connection.cursor() as cursor:
            cursor.execute(COUNT, [self.name])
            return bool(cursor.fetchone()[0] >= self.size)
