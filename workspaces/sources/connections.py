"""External PostgreSQL databases: who may use one, and connecting to it."""

import os
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

import psycopg
from django.conf import settings
from django.db import transaction

from workspaces import audit
from workspaces.errors import Forbidden, Refusal, suggestion
from workspaces.models import Connection, User, Workspace
from workspaces.permissions import require_system_administrator
from workspaces.utilities.secrets import decrypt, encrypt
from workspaces.utilities.supervision import expect_slow_work
from workspaces.warehouse import connections as warehouse

ADDRESS = ("host", "port", "database", "user")
SESSION = (
    "select set_config('standard_conforming_strings', 'on', true), set_config('DateStyle', 'ISO,YMD', true),"
    " set_config('IntervalStyle', 'postgres', true), set_config('extra_float_digits', '3', true),"
    " set_config('TimeZone', %s, true)"
)


@transaction.atomic
def save_connection(actor: User, connection: Connection, password: str | None, workspaces: Iterable[Workspace]) -> None:
    """Save a connection. A `password` of None keeps the stored one, unless the address or the user has changed."""
    require_system_administrator(actor, "define connections")
    check_ca_certificate(connection)
    if stored := Connection.objects.select_for_update().filter(pk=connection.pk).first():
        if stored.revision != connection.revision:
            raise Refusal(f"Someone else has changed the connection {stored} in the meantime. Open it again.")
        has_moved = any(getattr(stored, name) != getattr(connection, name) for name in ADDRESS)
        if password is None and stored.password and has_moved:
            raise Refusal("The address or the user has changed, so enter the password again.")
        connection.revision += 1
    if password is not None:
        connection.password = encrypt(password) if password else ""
    connection.save()
    connection.workspaces.set(workspaces)
    allowed = ", ".join(sorted(each.code for each in connection.workspaces.all())) or "no workspace"
    audit.record(actor, "connection.save", connection, detail=f"{connection.address}, for {allowed}.")


def check_ca_certificate(connection: Connection) -> None:
    if not (text := connection.ca_certificate):
        return
    if connection.sslmode != Connection.Encryption.VERIFY:
        raise Refusal(
            f"A CA certificate is used only with the encryption “{Connection.Encryption.VERIFY.label}” (verify-full). "
            "Choose that, or remove the certificate."
        )
    if "PRIVATE KEY-----" in text:
        raise Refusal("The CA certificate contains a private key. Remove it: only the certificate is needed.")
    try:
        # Bundles have comments between their certificates, and these may be in any language.
        ssl.create_default_context(cadata=text.encode("ascii", "replace").decode())
    except (ssl.SSLError, ValueError):
        raise Refusal(
            "The CA certificate cannot be read. Give it in PEM format, from -----BEGIN CERTIFICATE----- to "
            "-----END CERTIFICATE-----."
        ) from None


@transaction.atomic
def delete_connection(actor: User, connection: Connection) -> None:
    require_system_administrator(actor, "delete connections")
    audit.record(actor, "connection.delete", connection)
    connection.delete()


def usable_connection(workspace: Workspace, name: str) -> Connection:
    if connection := workspace.connections.filter(name=name).first():
        return connection
    raise Forbidden(
        f"The workspace {workspace} has no permission to use a connection {name}."
        f"{suggestion(name, workspace.connections.values_list('name', flat=True))} Ask a system administrator."
    )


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
                password=password_of(connection),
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


def try_connection(actor: User, connection: Connection) -> str:
    require_system_administrator(actor, "test connections")
    with connect(connection) as remote:
        version = remote.info.parameter_status("server_version")
        encryption = "encrypted" if remote.pgconn.ssl_in_use else "not encrypted"
        return f"{connection} works: PostgreSQL {version}, {encryption}."


def password_of(connection: Connection) -> str:
    return decrypt(connection.password) if connection.password else ""


def error_text(connection: Connection, error: psycopg.Error) -> str:
    """Return the error as one line, with the password masked."""
    message = " ".join(filter(None, [error.diag.message_primary or str(error), error.diag.message_hint]))
    password = password_of(connection)
    return " ".join((message.replace(password, "***") if password else message).split())
