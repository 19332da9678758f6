"""Connections to any other database server that has a SQLAlchemy dialect."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from importlib.metadata import entry_points
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from workspaces.sources.connectors.base import HOST, USER, InvalidSetting, Setting
from workspaces.sources.connectors.drivers import TIMEOUT, DriverConnector
from workspaces.sources.syntax import STANDARD, Syntax
from workspaces.utilities.supervision import interruptible

if TYPE_CHECKING:
    from workspaces.sources.drivers.base import DriverQuery

EMBEDDED = re.compile(
    r"sqlite|sqlcipher|libsql|duckdb|chdb|access|excel|csv|shillelagh|gsheets|firebird|odbc|jdbc|adbc"
)
"""Dialects and drivers that can open a database in this process, or load any other driver."""
BUILT_IN = ("postgresql", "mysql", "mariadb", "mssql", "oracle")
OPTIONS = (
    *("account", "catalog", "charset", "encrypt", "http_path", "http_scheme", "protocol", "role", "schema"),
    *("secure", "security", "ssl", "sslmode", "tlsmode", "warehouse"),
)
"""The driver options that name no file."""
CA_OPTIONS = ("sslrootcert", "ssl_ca", "ca_cert", "ca_certs", "cafile", "verify")
PLAIN = re.compile(r"[\w ./$-]*")


def is_installed(dialect: str) -> bool:
    return bool(entry_points(group="sqlalchemy.dialects", name=dialect.replace("+", ".")))


def refuse_unsuitable(dialect: str) -> None:
    if EMBEDDED.search(dialect.lower()):
        raise InvalidSetting(
            "dialect",
            f"A connection cannot use {dialect[:80]}, because its queries could read this host's files. "
            "Export the data to a store, or connect to a database server.",
        )
    if (name := dialect.partition("+")[0]) in BUILT_IN:
        raise InvalidSetting("dialect", f"Tierflow chooses the driver for this database. Use {name}://.")


class OtherDatabase(DriverConnector):
    scheme = "sqlalchemy"
    label = "another database"
    settings = {
        "dialect": Setting("Dialect", "Its name in SQLAlchemy, such as trino.", required=True, is_address=True),
        "host": HOST,
        "port": Setting("Port", numbers=range(1, 65536), is_address=True),
        "database": Setting("Database", is_address=True),
        "user": USER,
        "driver_options": Setting(
            "Driver options", "They also turn encryption on, such as sslmode=verify-full&role=reader.", is_address=True
        ),
        "timeout": TIMEOUT,
        "ca_option": Setting(
            "Option for the CA certificate",
            "The driver option that gets its file.",
            default=CA_OPTIONS[0],
            choices={name: name for name in CA_OPTIONS},
        ),
        "ca_certificate": Setting("CA certificate", "In PEM format.", is_long=True),
    }
    drivers = {"sqlalchemy": "SQLAlchemy"}

    @property
    def address(self) -> str:
        return super().address.replace(self.scheme, self["dialect"], 1)

    @property
    def driver_options(self) -> dict[str, str]:
        return dict(parse_qsl(self["driver_options"], keep_blank_values=True))

    @property
    def syntax(self) -> Syntax:  # type: ignore[override]
        quotes = self._dialect()().identifier_preparer
        return replace(STANDARD, quotes=quotes.initial_quote + quotes.final_quote)

    def _dialect(self) -> Any:
        refuse_unsuitable(name := self["dialect"])
        self.require_driver()
        from sqlalchemy import URL, exc
        from sqlalchemy.dialects import mysql, sqlite

        try:
            dialect = URL.create(name).get_dialect()
            with suppress(NotImplementedError):
                dialect.import_dbapi()
        except (exc.ArgumentError, ImportError, ValueError) as error:
            missing = f"the driver {error.name}" if isinstance(error, ImportError) else "its SQLAlchemy dialect"
            raise InvalidSetting(
                "dialect",
                f"A connection to {name} needs {missing}, which is not installed. "
                "Ask a system administrator to install it for the web server and every worker.",
            ) from None
        refuse_unsuitable("sqlite" if issubclass(dialect, sqlite.base.SQLiteDialect) else f"{name}+{dialect.driver}")
        if issubclass(dialect, mysql.base.MySQLDialect):
            # Some of these drivers send any file that the server asks for.
            raise InvalidSetting("dialect", f"{name} speaks the protocol of MySQL. Use mysql://.")
        return dialect

    def check(self) -> None:
        self._dialect()
        super().check()
        # Some drivers join these into one text, where a ; or a ? would add options.
        if not PLAIN.fullmatch(self["database"]) or self["database"].startswith(("/", ".")):
            raise InvalidSetting(
                "database", "The database must be a name on the server, not a file or a list of options."
            )
        for name, value in self.driver_options.items():
            if name.lower() not in OPTIONS or not PLAIN.fullmatch(value):
                raise InvalidSetting(
                    "driver_options",
                    f"The driver option {name[:80]} is not allowed, as options can name this host's files. "
                    f"These are allowed, with a plain value: {', '.join(OPTIONS)}.",
                )
        if not self.connection.password:
            raise InvalidSetting("password", "Enter a password. Without one, a driver may use this host's credentials.")

    def query_type(self) -> type["DriverQuery"]:
        from workspaces.sources.drivers.alchemy import AlchemyQuery

        return AlchemyQuery

    def find_tables(self, text: str, count: int) -> list[tuple[str, str]]:
        def tables(inspector: Any) -> Iterator[tuple[str, str]]:
            for schema in sorted(set(inspector.get_schema_names()) - {"information_schema"}):
                names = sorted({*inspector.get_table_names(schema), *inspector.get_view_names(schema)})
                yield from ((schema, name) for name in names if text.lower() in f"{schema}.{name}".lower())

        return self._inspected(lambda inspector: list(islice(tables(inspector), count)))

    def list_columns(self, schema: str, table: str) -> list[tuple[str, str]]:
        return self._inspected(
            lambda inspector: [
                (each["name"], str(each["type"]).lower()) for each in inspector.get_columns(table, schema)
            ]
        )

    def _inspected(self, read: Callable[[Any], list[tuple[str, str]]]) -> list[tuple[str, str]]:
        query: Any = self.open_query("select 1", "UTC")
        from sqlalchemy import inspect

        with closing(query), interruptible(query.cancel):
            _ = query.server
            return list(query.call(lambda: read(inspect(query.remote))))
