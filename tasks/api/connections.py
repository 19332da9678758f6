"""Operations on connections to external databases, which are for system administrators."""

from typing import Annotated

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import workspace_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Operations
from tasks.api.schema import Answer, Edit, New, ResponseModel, Stored
from tasks.documents.errors import Conflict, DefinitionError, Place
from workspaces import models
from workspaces.errors import NotFound
from workspaces.permissions import require_system_administrator
from workspaces.sources import connections
from workspaces.spec import Spec

operations = Operations("Connections")

FIELDS = ("name", "host", "port", "database", "user", "sslmode", "ca_certificate")
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class ConnectionSpec(Spec):
    name: Text
    host: Text
    port: int = Field(default=5432, ge=1, le=65535)
    database: Text
    user: Text
    password: Text | None = Field(default=None, max_length=1000, description="It is never returned.")
    sslmode: models.Connection.Encryption = models.Connection.Encryption.REQUIRE
    ca_certificate: Text = Field(default="", description="PEM, for verify-full. By default, the system's authorities.")
    workspaces: list[Text] = Field(default=[], description="The codes of the workspaces that may use it.")


class Connection(ResponseModel):
    id: int
    revision: int
    definition: Stored[ConnectionSpec]


def described(connection: models.Connection) -> Answer:
    definition = {name: getattr(connection, name) for name in FIELDS}
    definition["workspaces"] = sorted(each.code for each in connection.workspaces.all())
    return {"id": connection.pk, "revision": connection.revision, "definition": definition}


def managed(request: Request) -> QuerySet[models.Connection]:
    require_system_administrator(request.auth, "manage connections")
    return models.Connection.objects.prefetch_related("workspaces")


def connection_for(request: Request, id: int) -> models.Connection:
    if connection := managed(request).filter(pk=id).first():
        return connection
    raise NotFound(f"There is no connection {id}.")


def save(request: Request, connection: models.Connection, spec: ConnectionSpec) -> Answer:
    for name in FIELDS:
        setattr(connection, name, getattr(spec, name))
    try:
        connection.full_clean()
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise DefinitionError(Place(path=(name,)), f"{name}: {messages[0]}") from None
    workspaces = [workspace_for(request, code) for code in set(spec.workspaces)]
    connections.save_connection(request.auth, connection, spec.password, workspaces)
    return described(connection)


@operations.get("connections", response=Page[Connection])
def list_connections(request: Request, window: Query[Window], name: Text | None = None) -> Answer:
    page = page_of(request, managed(request).filter(**given(name=name)), window)
    return page | {"items": list(map(described, page["items"]))}


@operations.post("connections", response={201: Connection})
def create_connection(request: Request, body: New[ConnectionSpec]) -> Answer:
    require_system_administrator(request.auth, "define connections")
    return save(request, models.Connection(), body.definition)


@operations.get("connections/{int:id}", response=Connection)
def read_connection(request: Request, id: int) -> Answer:
    return described(connection_for(request, id))


@operations.put("connections/{int:id}", response=Connection)
def save_connection(request: Request, id: int, body: Edit[ConnectionSpec]) -> Answer:
    """Replace the connection. Without `password` it keeps the stored one, unless the address or the user changes."""
    connection = connection_for(request, id)
    if connection.revision != body.revision:
        raise Conflict(f"the connection {connection}", described(connection)["definition"], connection.revision)
    return save(request, connection, body.definition)


@operations.delete("connections/{int:id}", response={204: None})
def delete_connection(request: Request, id: int) -> Status[None]:
    connections.delete_connection(request.auth, connection_for(request, id))
    return Status(204, None)
