"""Running a query on a connection to a database, and browsing its tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from workspaces.errors import NotFound, Refusal
from workspaces.models import Workspace
from workspaces.sources.base import Source
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.base import DatabaseConnector
from workspaces.utilities.supervision import Deadline, supervised

BROWSING_SECONDS = 30
MAX_TABLES = 200


class Table(NamedTuple):
    schema: str
    name: str


class TableColumn(NamedTuple):
    name: str
    type: str


def database_of(workspace: Workspace, connection_name: str) -> DatabaseConnector:
    return usable_connector(workspace, connection_name, DatabaseConnector)  # type: ignore[type-abstract]


def open_query(workspace: Workspace, connection_name: str, query: str, timezone: str) -> Source:
    return database_of(workspace, connection_name).open_query(query, timezone)


def find_tables(database: DatabaseConnector, text: str) -> tuple[list[Table], bool]:
    """Return the first tables and views whose name contains the text, and whether there are more."""
    with _in_time(database):
        found = database.find_tables(text.strip(), MAX_TABLES + 1)
    return [Table(*each) for each in found[:MAX_TABLES]], len(found) > MAX_TABLES


def columns_of(database: DatabaseConnector, table: Table) -> list[TableColumn]:
    with _in_time(database):
        if found := database.list_columns(*table):
            return [TableColumn(*each) for each in found]
    raise NotFound(f"{database.connection} has no table {table.schema}.{table.name} that its user can read.")


@contextmanager
def _in_time(database: DatabaseConnector) -> Iterator[None]:
    late = Refusal(f"{database.connection} did not answer within {BROWSING_SECONDS} seconds. Try again later.")
    with supervised(Deadline(BROWSING_SECONDS, late)):
        yield
