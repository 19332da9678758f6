"""Asking any engine for a query's columns, without reading a row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from tasks.engines.names import POSTGRESQL
from workspaces.utilities.supervision import checkpoint
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.describing import columns_for_dataset, describe_query
from workspaces.warehouse.names import Login, Site, quoted
from workspaces.warehouse.queries import QueryError
from workspaces.warehouse.wrapping import can_be_wrapped

MAY_READ = "select where has_table_privilege(%s, %s, 'select')"


@dataclass(frozen=True)
class EmptySession:
    """Implements tasks.engines.inputs.WithoutRows. It sees the tables that a change has not committed yet."""

    site: Site
    datasets: Collection[str]
    owner: Connection

    def shape_of(self, schema: str | None, name: str) -> Table | None:
        schema = schema or self.site.schema
        is_own = schema in (self.site.schema, self.site.reporting_schema)
        table = read_tables(self.owner, self.site.storage if is_own and self.site.is_dry else schema, [name]).get(name)
        if not table or is_own:
            return table and replace(table, schema=schema)
        is_shared = self.owner.execute(MAY_READ, [self.site.login(Login.READER), quoted(schema, name)]).rowcount
        return table if is_shared else None

    def call(self, function: str, parameters: Sequence[str]) -> Any:
        self.connect()

    def connect(self) -> NoReturn:
        raise TypeError("A query is described without PostgreSQL's rows.")

    def listing(self, schema: str, code: str) -> None:
        return None

    def stop_if_asked(self) -> None:
        checkpoint()

    def note_copy(self, code: str, seconds: float) -> None:
        pass


def describe_on(
    session: EmptySession, engine: str, query: str, tables: Collection[tuple[str | None, str]]
) -> dict[str, str]:
    """Return the columns that a dataset needs for the query's rows, or raise a Refusal."""
    if engine == POSTGRESQL:
        if not can_be_wrapped(query):
            raise QueryError("It is not a query.")
        described = describe_query(session.owner, session.site, query)
        return columns_for_dataset(described.names, described.types)
    # The other engines take long to import.
    from tasks.engines.services import service_for

    with service_for(engine, stays_warm=False).query(session, query, tables, 0) as rows:
        return columns_for_dataset(rows.names, rows.types)
