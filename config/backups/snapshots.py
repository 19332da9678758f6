"""Two transactions that see both databases at one moment, while runs continue."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from django.conf import settings

from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.names import quoted

# Debug copies are temporary, and are left out.
DATASET_TABLES = """
    select nspname::text, relname::text from pg_class, pg_namespace space
    where space.oid = relnamespace and relkind in ('r', 'p') and not relispartition and relpersistence = 'p'
        and pg_get_userbyid(nspowner) = current_user and nspname <> 'tierflow' and nspname !~ '^(debug\\$|pg_)'
    order by 1, 2
"""


@contextmanager
def consistent_snapshots() -> Iterator[tuple[Connection, Connection]]:
    """Yield connections to the application's database and the datasets' that see the same moment.

    A snapshot cannot span databases, so both are taken while no step can change state. A step that is running
    then has either its rows and its receipt in the copy, or neither, just as after a crash.
    """
    with connect_as_owner(database=settings.OWNER_DATABASE) as application, connect_as_owner() as datasets:
        while not take_snapshots(application, datasets):
            application.rollback()
            datasets.rollback()
            time.sleep(0.5)
        yield application, datasets


def take_snapshots(application: Connection, datasets: Connection) -> bool:
    tables = datasets.execute(DATASET_TABLES).fetchall()
    for connection in (application, datasets):
        connection.execute("begin isolation level repeatable read read only")
    conflicts = (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected, psycopg.errors.UndefinedTable)
    with suppress(*conflicts), connect_as_owner(database=settings.OWNER_DATABASE) as pause, pause.transaction():
        # A later TRUNCATE would empty a table even for an older snapshot. LOCK takes no snapshot yet.
        if tables:
            datasets.execute(f"lock table {', '.join(quoted(*table) for table in tables)} in access share mode")
        pause.execute("set local lock_timeout = '1s'")
        pause.execute("lock table workspaces_workspace, workspaces_dataset, tasks_step in share mode")
        application.execute("select")
        return datasets.execute(DATASET_TABLES).fetchall() == tables
    return False
