"""Choosing the source class that runs a query on a connection."""

from workspaces.models import Workspace
from workspaces.sources.base import Source
from workspaces.sources.connections import usable_connection
from workspaces.sources.postgresql import PostgreSQLQuery


def open_query(workspace: Workspace, connection_name: str, query: str, timezone: str) -> Source:
    return PostgreSQLQuery(usable_connection(workspace, connection_name), query, timezone)
