"""Running a query on a connection to a database."""

from workspaces.models import Workspace
from workspaces.sources.base import Source
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.base import DatabaseConnector


def open_query(workspace: Workspace, connection_name: str, query: str, timezone: str) -> Source:
    connector = usable_connector(workspace, connection_name, DatabaseConnector)  # type: ignore[type-abstract]
    return connector.open_query(query, timezone)
