"""Connections to MySQL and MariaDB, SQL Server and Oracle. Their drivers are optional.

Each has a fixed set of settings. None is passed on by name, as drivers have options that read this host's files.
"""

import re
import ssl
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, ClassVar

from django.conf import settings as django_settings

from workspaces.errors import Refusal
from workspaces.models import Connection
from workspaces.sources.base import Argument
from workspaces.sources.connectors.base import DatabaseConnector, InvalidSetting, Setting, port_setting
from workspaces.sources.connectors.postgresql import PostgreSQL, check_ca_certificate
from workspaces.sources.syntax import MYSQL, ORACLE, SQL_SERVER

if TYPE_CHECKING:
    from workspaces.sources.drivers.base import DriverQuery

Encryption = Connection.Encryption
TIMEOUT = Setting(
    "Timeout",
    "The seconds for which the server may be silent, also while it works on a query.",
    default="600",
    numbers=range(1, 86_401),
)


def usual_settings(port: int, **changed: Setting) -> dict[str, Setting]:
    return PostgreSQL.settings | {"port": port_setting(port), "timeout": TIMEOUT} | changed


class DriverConnector(DatabaseConnector):
    aliases: ClassVar[tuple[str, ...]] = ()
    drivers: ClassVar[dict[str, str]]
    """The module and the name of each package in the extra that is named after the scheme."""

    @classmethod
    def accepts(cls, scheme: str) -> bool:
        return scheme in (cls.scheme, *cls.aliases)

    @classmethod
    def require_driver(cls) -> None:
        if missing := [package for module, package in cls.drivers.items() if not find_spec(module)]:
            raise Refusal(
                f"A connection to {cls.label} needs {' and '.join(missing)}, which is not installed. Ask a system "
                f"administrator to run pip install 'tierflow[{cls.scheme}]' for the web server and every worker."
            )

    def check(self) -> None:
        if not re.fullmatch(r"[\w.:-]+", self["host"]):
            raise InvalidSetting("host", "The host must be a name or an IP address, without a path or an instance.")
        check_ca_certificate(self.connection, needs_verification="sslmode" in self.settings)

    @abstractmethod
    def query_type(self) -> type["DriverQuery"]: ...

    def open_query(self, query: str, timezone: str, arguments: Sequence[Argument] = ()) -> "DriverQuery":
        self.require_driver()
        return self.query_type()(self, query, arguments)

    def test(self) -> str:
        with closing(self.open_query("select 1", "UTC")) as query:
            return query.server

    def tls_context(self) -> ssl.SSLContext | None:
        """Return None unless encryption is required."""
        if self["sslmode"] == Encryption.PREFER:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self["sslmode"] == Encryption.VERIFY:
            with self.authorities_file() as authorities:
                context.load_verify_locations(authorities)
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context

    @contextmanager
    def authorities_file(self) -> Iterator[str]:
        if text := self["ca_certificate"]:
            with NamedTemporaryFile("w", encoding="utf-8") as file:
                print(text, file=file, flush=True)
                yield file.name
        else:
            yield django_settings.SYSTEM_CA_FILE or ssl.get_default_verify_paths().openssl_cafile


class MySQL(DriverConnector):
    scheme = "mysql"
    aliases = ("mariadb", "mysql+pymysql", "mariadb+pymysql")
    label = "MySQL or MariaDB"
    settings = usual_settings(3306)
    drivers = {"pymysql": "PyMySQL"}
    syntax = MYSQL
    tables_query = (
        "select table_schema as owner, table_name as name from information_schema.tables"
        " where table_schema not in ('information_schema', 'performance_schema', 'mysql', 'sys')"
    )
    columns_query = (
        "select column_name, column_type from information_schema.columns"
        " where table_schema = ? and table_name = ? order by ordinal_position"
    )

    def query_type(self) -> type["DriverQuery"]:
        from workspaces.sources.drivers.mysql import MySQLQuery

        return MySQLQuery


class SqlServer(DriverConnector):
    scheme = "mssql"
    aliases = ("sqlserver", "mssql+pytds")
    label = "SQL Server"
    # The driver cannot encrypt without verifying.
    settings = usual_settings(
        1433,
        sslmode=Setting(
            "Encryption",
            default=Encryption.VERIFY.value,
            choices={Encryption.VERIFY.value: Encryption.VERIFY.label, Encryption.PREFER.value: "None"},
        ),
    )
    drivers = {"pytds": "python-tds", "OpenSSL": "pyOpenSSL"}
    syntax = SQL_SERVER
    tables_query = "select TABLE_SCHEMA as owner, TABLE_NAME as name from INFORMATION_SCHEMA.TABLES"
    columns_query = (
        "select COLUMN_NAME, DATA_TYPE from INFORMATION_SCHEMA.COLUMNS"
        " where TABLE_SCHEMA = ? and TABLE_NAME = ? order by ORDINAL_POSITION"
    )

    def query_type(self) -> type["DriverQuery"]:
        from workspaces.sources.drivers.sql_server import SqlServerQuery

        return SqlServerQuery


class Oracle(DriverConnector):
    scheme = "oracle"
    aliases = ("oracle+oracledb",)
    label = "Oracle"
    settings = usual_settings(
        1521,
        database=Setting("Service name", required=True, is_address=True),
        sslmode=replace(
            PostgreSQL.settings["sslmode"], choices=dict(Encryption.choices) | {Encryption.PREFER.value: "None"}
        ),
    )
    drivers = {"oracledb": "python-oracledb"}
    syntax = ORACLE
    tables_query = (
        "select owner, object_name as name from all_objects"
        " where object_type in ('TABLE', 'VIEW') and oracle_maintained = 'N'"
    )
    columns_query = (
        "select column_name, data_type from all_tab_columns where owner = ? and table_name = ? order by column_id"
    )

    def check(self) -> None:
        super().check()
        # The driver writes it into a descriptor, where parentheses would add options.
        if not re.fullmatch(r"[\w.$#-]+", self["database"]):
            raise InvalidSetting("database", "A service name has only letters, digits and the characters _ . $ # -.")

    def query_type(self) -> type["DriverQuery"]:
        from workspaces.sources.drivers.oracle import OracleQuery

        return OracleQuery
