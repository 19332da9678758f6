"""All types of connection, in the order in which the pages offer them. The first that accepts a scheme has it."""

from workspaces.errors import Refusal
from workspaces.models import Connection
from workspaces.sources.connectors.alchemy import OtherDatabase
from workspaces.sources.connectors.base import Connector
from workspaces.sources.connectors.drivers import MySQL, Oracle, SqlServer
from workspaces.sources.connectors.postgresql import PostgreSQL
from workspaces.sources.connectors.spark import SparkConnector
from workspaces.sources.connectors.stores import S3, Folder, Sftp

CONNECTORS: list[type[Connector]] = [
    PostgreSQL,
    MySQL,
    SqlServer,
    Oracle,
    OtherDatabase,
    Folder,
    S3,
    Sftp,
    SparkConnector,
]


def connector_type(scheme: str) -> type[Connector]:
    if found := next((each for each in CONNECTORS if each.accepts(scheme)), None):
        return found
    known = ", ".join(f"{each.scheme}://" for each in CONNECTORS)
    raise Refusal(
        f"There is no type of connection {scheme[:80]!r}. Use one of {known}. "
        "For another database, install its SQLAlchemy dialect first."
    )


def connector_of(connection: Connection) -> Connector:
    return connector_type(connection.scheme)(connection)
