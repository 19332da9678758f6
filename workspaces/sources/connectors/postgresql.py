"""Connections to external PostgreSQL databases."""

import os
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

import psycopg
from django.conf import settings

from workspaces.errors import Refusal
from workspaces.models import Connection
from workspaces.sources.base import Argument, Source
from workspaces.sources.connectors.base import HOST, USER, DatabaseConnector, InvalidSetting, Setting, port_setting
from workspaces.sources.syntax import POSTGRESQL
from workspaces.utilities.supervision import expect_slow_work
from workspaces.warehouse import connections as warehouse

SESSION = (
    "select set_config('standard_conforming_strings', 'on', true), set_config('DateStyle', 'ISO,YMD', true),"
    " set_config('IntervalStyle', 'postgres', true), set_config('extra_float_digits', '3', true),"
    " set_config('TimeZone', %s, true)"
)


class PostgreSQL(DatabaseConnector):
    scheme = "postgresql"
    label = "PostgreSQL"
    settings = {
        "host": HOST,
        "port": port_setting(5432),
        "database": Setting("Database", required=True, is_address=True),
        "user": USER,
        "sslmode": Setting("Encryption", default="require", choices=dict(Connection.Encryption.choices)),
        "ca_certificate": Setting(
            "CA certificate",
            "For a verified certificate: the authority that signed the server's, in PEM format. "
            "Leave it empty to trust the system's authorities.",
            is_long=True,
        ),
    }
    syntax = POSTGRESQL
    tables_query = (
        "select nspname as owner, relname as name from pg_class c join pg_namespace n on n.oid = relnamespace"
        " where relkind in ('r', 'p', 'v', 'm', 'f') and not relispartition and nspname !~ '^(pg_|information_schema$)'"
        " and has_schema_privilege(n.oid, 'usage') and has_any_column_privilege(c.oid, 'select')"
    )
    columns_query = (
        "select attname, format_type(atttypid, atttypmod) from pg_attribute join pg_class c on c.oid = attrelid"
        " join pg_namespace n on n.oid = relnamespace where nspname = ? and relname = ? and attnum > 0"
        " and not attisdropped and has_column_privilege(c.oid, attnum, 'select') order by attnum"
    )

    @classmethod
    def accepts(cls, scheme: str) -> bool:
        return scheme in ("postgresql", "postgres")

    def check(self) -> None:
        check_ca_certificate(self.connection)

    def test(self) -> str:
        with connect(self.connection) as remote:
            encryption = "encrypted" if remote.pgconn.ssl_in_use else "not encrypted"
            return f"PostgreSQL {remote.info.parameter_status('server_version')}, {encryption}"

    def open_query(self, query: str, timezone: str, arguments: Sequence[Argument] = ()) -> Source:
        from workspaces.sources.postgresql import PostgreSQLQuery

        return PostgreSQLQuery(self.connection, query, timezone)


def check_ca_certificate(connection: Connection, needs_verification: bool = True) -> None:
    if not (text := connection.ca_certificate):
        return
    if needs_verification and connection.sslmode != Connection.Encryption.VERIFY:
        raise InvalidSetting(
            "ca_certificate",
            f"A CA certificate is used only with the encryption “{Connection.Encryption.VERIFY.label}” (verify-full). "
            "Choose that, or remove the certificate.",
        )
    if "PRIVATE KEY-----" in text:
        raise InvalidSetting(
            "ca_certificate", "The CA certificate contains a private key. Remove it: only the certificate is needed."
        )
    try:
        # Bundles have comments between their certificates, and these may be in any language.
        ssl.create_default_context(cadata=text.encode("ascii", "replace").decode())
    except (ssl.SSLError, ValueError):
        raise InvalidSetting(
            "ca_certificate",
            "The CA certificate cannot be read. Give it in PEM format, from -----BEGIN CERTIFICATE----- to "
            "-----END CERTIFICATE-----.",
        ) from None


def connect(connection: Connection, timezone: str = "UTC") -> warehouse.Connection:
    """Connect to the external database, and begin a read-only transaction."""
    expect_slow_work()
    remote = None
    try:
        with _trusted_authorities(connection) as authorities:
            remote = psycopg.connect(
                host=connection.host,
                port=connection.port,
                dbname=connection.database,
                user=connection.user,
                password=PostgreSQL(connection).password,
                # These connections must not use the server's own password file.
                passfile=f"{os.devnull}/none",
                sslmode=connection.sslmode,
                sslrootcert=authorities,
                connect_timeout=10,
                keepalives_idle=10,
                keepalives_interval=5,
                keepalives_count=3,
                client_encoding="UTF8",
                application_name="tierflow",
                prepare_threshold=None,
            )
        remote.read_only = True
        remote.execute(SESSION, [timezone])
    except psycopg.Error as error:
        if remote:
            remote.close()
        raise Refusal(f"Cannot connect to {connection}: {error_text(connection, error)}") from None
    return remote


@contextmanager
def _trusted_authorities(connection: Connection) -> Iterator[str | None]:
    """Yield libpq's `sslrootcert`, which must name a file."""
    if connection.ca_certificate:
        with NamedTemporaryFile("w", encoding="utf-8") as file:
            print(connection.ca_certificate, file=file, flush=True)
            yield file.name
    elif connection.sslmode == Connection.Encryption.VERIFY:
        # psycopg brings its own OpenSSL, which may not know where this system keeps its authorities.
        yield settings.SYSTEM_CA_FILE or "system"
    else:
        yield None


def error_text(connection: Connection, error: psycopg.Error) -> str:
    """Return the error as one line, with the password masked."""
    message = " ".join(filter(None, [error.diag.message_primary or str(error), error.diag.message_hint]))
    password = PostgreSQL(connection).password
    return " ".join((message.replace(password, "***") if password else message).split())
