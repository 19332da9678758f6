"""A query on any other database that has a SQLAlchemy dialect."""

from contextlib import suppress
from typing import TYPE_CHECKING

import sqlalchemy

from workspaces.sources.drivers.base import DriverQuery, Rows
from workspaces.sources.drivers.values import Column

if TYPE_CHECKING:
    from workspaces.sources.connectors.alchemy import OtherDatabase

FETCHED_ROWS = 200


class AlchemyQuery(DriverQuery):
    connector: "OtherDatabase"

    def connect(self) -> str:
        connector, options = self.connector, self.connector.driver_options
        if connector["ca_certificate"]:
            options[connector["ca_option"]] = self.cleanup.enter_context(connector.authorities_file())
        port = int(connector["port"]) if connector["port"] else None
        place = connector["host"], port, connector["database"] or None
        url = sqlalchemy.URL.create(connector["dialect"], connector["user"], self.password, *place, options)
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        self.remote = self.cleanup.enter_context(engine.connect())
        self.driver = self.remote.connection.dbapi_connection
        try:
            self.remote.exec_driver_sql("set transaction read only")
            access = "read-only"
        except sqlalchemy.exc.DBAPIError:
            with suppress(sqlalchemy.exc.DBAPIError):
                self.remote.rollback()
            access = "without a read-only transaction, so its user must have no right to write"
        version = ".".join(map(str, engine.dialect.server_version_info or ()))
        return f"{engine.dialect.name} {version}".strip() + f", {access}"

    def execute(self) -> tuple[list[Column], Rows]:
        statement = sqlalchemy.text(self.marked(lambda number, _: f":p{number}", lambda text: text.replace(":", r"\:")))
        result = self.remote.execute(statement, self.named_values, execution_options={"yield_per": FETCHED_ROWS})
        self.cleanup.callback(result.close)
        return self.typed_by_values(list(result.keys()), iter(result))

    def interrupt(self) -> None:
        if cancel := getattr(self.driver, "cancel", None):
            cancel()

    def error_text(self, error: Exception) -> str:
        return super().error_text(getattr(error, "orig", None) or error)
