"""Connections to databases, stores and clusters: defining one, who may use it, and opening it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.dispatch import Signal

from workspaces import audit
from workspaces.errors import Forbidden, Refusal, suggestion
from workspaces.models import Connection, User, Workspace
from workspaces.permissions import require_system_administrator
from workspaces.sources.connectors.base import COLUMNS, Connector, InvalidSetting, StoreConnector
from workspaces.sources.connectors.registry import connector_of
from workspaces.sources.loaded_files import rename_connection
from workspaces.utilities.prepared import columns_of, fetch, instance_from
from workspaces.utilities.secrets import encrypt

if TYPE_CHECKING:
    from workspaces.stores.base import Store

MAX_PASSWORD_LENGTH = 20_000
connection_renamed = Signal()
"""Sent with `old` and `new`, in the transaction that renames it."""
AnyConnector = TypeVar("AnyConnector", bound=Connector)

USABLE = f"""
    select {columns_of(Connection)} from workspaces_connection
    join workspaces_connection_workspaces on connection_id = workspaces_connection.id
    where workspace_id = %s and name = %s
"""


def configure(connection: Connection, scheme: str, settings: Mapping[str, str]) -> None:
    """Replace all the connection's settings, without saving it."""
    connection.scheme, connection.options = scheme, {}
    for name in COLUMNS:
        setattr(connection, name, None if name == "port" else "")
    connector = connector_of(connection)
    for name in dict.fromkeys([*settings, *connector.settings]):
        connector[name] = settings.get(name, "")


@transaction.atomic
def save_connection(actor: User, connection: Connection, password: str | None, workspaces: Iterable[Workspace]) -> None:
    """Save a connection. A `password` of None keeps the stored one, unless the address or the user has changed."""
    require_system_administrator(actor, "define connections")
    connector = connector_of(connection)
    connection.kind = connector.kind
    if stored := Connection.objects.select_for_update().filter(pk=connection.pk).first():
        if stored.revision != connection.revision:
            raise Refusal(f"Someone else has changed the connection {stored} in the meantime. Open it again.")
        if stored.kind != connection.kind:
            raise Refusal(f"{stored} is {stored.get_kind_display()}, and what uses it needs one. Choose another name.")
        if not connector.password_label:
            connection.password = ""
        elif password is None and stored.password and connector_of(stored).recipient != connector.recipient:
            raise Refusal("The address or the user has changed, so enter the password again.")
        if stored.name != connection.name:
            connection.first_name = stored.first_name or stored.name
        connection.revision += 1
    if password is not None:
        connection.password = _encrypted(connector, password)
    _check_fields(connection)
    connector.check()
    connection.save()
    connection.workspaces.set(workspaces)
    allowed = ", ".join(sorted(each.code for each in connection.workspaces.all())) or "no workspace"
    audit.record(actor, "connection.save", connection, detail=f"{connector.address}, for {allowed}.")
    if stored and stored.name != connection.name:
        connection_renamed.send(Connection, old=stored.name, new=connection.name)
        audit.record(actor, "connection.rename", connection, detail=stored.name)
        rename_connection(stored.name, connection.name)


def _encrypted(connector: Connector, password: str) -> str:
    if password and not connector.password_label:
        raise InvalidSetting("password", f"A connection to {connector.label} has no password. Leave it out.")
    if len(password) > MAX_PASSWORD_LENGTH or "\0" in password:
        raise InvalidSetting("password", f"A password has at most {MAX_PASSWORD_LENGTH:,} characters, and no NUL.")
    return encrypt(password) if password else ""


def _check_fields(connection: Connection) -> None:
    try:
        connection.full_clean()
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise InvalidSetting(name, f"{name}: {messages[0]}") from None


@transaction.atomic
def delete_connection(actor: User, connection: Connection) -> None:
    require_system_administrator(actor, "delete connections")
    audit.record(actor, "connection.delete", connection)
    connection.delete()


def try_connection(actor: User, connection: Connection) -> str:
    require_system_administrator(actor, "test connections")
    return f"{connection} works: {connector_of(connection).test()}."


def usable_connector(workspace: Workspace, name: str, expected: type[AnyConnector]) -> AnyConnector:
    """Return the connector of a connection that the workspace may use, and that is of the expected kind."""
    # Every query on a file dataset comes here.
    found = [instance_from(Connection, iter(row)) for row in fetch(USABLE, [workspace.pk, name])]
    if not (connection := next(iter(found), None)):
        known = workspace.connections.filter(kind=expected.kind).values_list("name", flat=True)
        raise Forbidden(
            f"The workspace {workspace} has no permission to use a connection {name}.{suggestion(name, known)} "
            "Ask a system administrator."
        )
    if not isinstance(connector := connector_of(connection), expected):
        raise Refusal(f"The connection {name} is {connection.get_kind_display()}. Choose {expected.kind.label}.")
    return connector


@contextmanager
def open_store(workspace: Workspace, name: str, is_stopped: Callable[[], bool] | None = None) -> Iterator["Store"]:
    with closing(usable_connector(workspace, name, StoreConnector).open()) as store:  # type: ignore[type-abstract]
        store.is_stopped = is_stopped or store.is_stopped
        yield store
