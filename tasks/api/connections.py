"""Operations on connections to databases and stores, which are for system administrators, except for browsing."""

from typing import Annotated

from django.db.models import QuerySet
from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import workspace_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.renames import NewName, RenameReport, report
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Edit, New, ResponseModel, Stored
from tasks.documents.errors import Conflict, DefinitionError, Place
from tasks.renaming.renames import review_connection
from workspaces import models
from workspaces.errors import NotFound
from workspaces.permissions import Action, require_system_administrator
from workspaces.sources import connections, databases
from workspaces.sources.connectors.base import COLUMNS, InvalidSetting
from workspaces.sources.connectors.registry import connector_of
from workspaces.spec import Spec

endpoints = Endpoints("Connections")

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class ConnectionSpec(Spec):
    name: Text
    scheme: Text = Field(
        default="postgresql",
        description="Its type, such as postgresql, mysql, file or s3.",
    )
    host: Text = ""
    port: int | None = Field(default=None, ge=1, le=65535, description="By default, the type's usual one.")
    database: Text = ""
    user: Text = ""
    options: dict[Text, Text] = Field(default={}, description="The type's other settings, such as folder or bucket.")
    password: Text | None = Field(
        default=None, max_length=connections.MAX_PASSWORD_LENGTH, description="It is never returned."
    )
    sslmode: models.Connection.Encryption | None = Field(default=None, description="By default, require.")
    ca_certificate: Text = Field(default="", description="PEM, for verify-full. By default, the system's authorities.")
    workspaces: list[Text] = Field(default=[], description="The codes of the workspaces that may use it.")


class Connection(ResponseModel):
    id: int
    kind: models.Connection.Kind
    revision: int
    definition: Stored[ConnectionSpec]


class Table(ResponseModel):
    schema_name: str
    name: str


class Tables(ResponseModel):
    items: list[Table]
    has_more: bool = Field(description=f"More than {databases.MAX_TABLES} tables match. Narrow the search down.")


class TableColumn(ResponseModel):
    name: str
    type: str = Field(description="As the other database names it.")


class TableColumns(ResponseModel):
    items: list[TableColumn]


def described(connection: models.Connection) -> Answer:
    own = [name for name in COLUMNS if name in connector_of(connection).settings]
    definition = {name: getattr(connection, name) for name in ("name", "scheme", *own, "options")}
    definition["workspaces"] = sorted(each.code for each in connection.workspaces.all())
    return {"id": connection.pk, "kind": connection.kind, "revision": connection.revision, "definition": definition}


def managed(request: Request) -> QuerySet[models.Connection]:
    require_system_administrator(request.auth, "manage connections")
    return models.Connection.objects.prefetch_related("workspaces")


def connection_for(request: Request, id: int) -> models.Connection:
    if connection := managed(request).filter(pk=id).first():
        return connection
    raise NotFound(f"There is no connection {id}.")


def save(request: Request, connection: models.Connection, spec: ConnectionSpec) -> Answer:
    workspaces = [workspace_for(request, code) for code in set(spec.workspaces)]
    given = {name: str(value) for name in COLUMNS if (value := getattr(spec, name))}
    connection.name = spec.name
    try:
        connections.configure(connection, spec.scheme, spec.options | given)
        connections.save_connection(request.auth, connection, spec.password, workspaces)
    except InvalidSetting as invalid:
        path = (invalid.name,) if invalid.name in ConnectionSpec.model_fields else ("options", invalid.name)
        raise DefinitionError(Place(path=path), str(invalid)) from None
    return described(connection)


@endpoints.get("connections", response=Page[Connection])
def list_connections(request: Request, window: Query[Window], name: Text | None = None) -> Answer:
    page = page_of(request, managed(request).filter(**given(name=name)), window)
    return page | {"items": list(map(described, page["items"]))}


@endpoints.post("connections", response={201: Connection})
def create_connection(request: Request, body: New[ConnectionSpec]) -> Answer:
    require_system_administrator(request.auth, "define connections")
    return save(request, models.Connection(), body.definition)


@endpoints.get("connections/{int:id}", response=Connection)
def read_connection(request: Request, id: int) -> Answer:
    return described(connection_for(request, id))


@endpoints.put("connections/{int:id}", response=Connection)
def save_connection(request: Request, id: int, body: Edit[ConnectionSpec]) -> Answer:
    """Replace the connection. Without `password` it keeps the stored one, unless the address or the user changes."""
    connection = connection_for(request, id)
    if connection.revision != body.revision:
        raise Conflict(f"the connection {connection}", described(connection)["definition"], connection.revision)
    return save(request, connection, body.definition)


@endpoints.post("connections/{int:id}/renames/review", response=RenameReport)
def review_connection_rename(request: Request, id: int, body: NewName) -> Answer:
    """Show what saving the connection under a new name would change in all workspaces, and change nothing."""
    return report(review_connection(request.auth, connection_for(request, id).name, body.new))


@endpoints.delete("connections/{int:id}", response={204: None})
def delete_connection(request: Request, id: int) -> Status[None]:
    connections.delete_connection(request.auth, connection_for(request, id))
    return Status(204, None)


@endpoints.get("workspaces/{slug:workspace}/tables", response=Tables)
def find_tables(request: Request, workspace: str, connection: Text, q: Text = "") -> Answer:
    """List the tables and views of a database that the workspace may use, if their name contains `q`."""
    database = databases.database_of(workspace_for(request, workspace, Action.EDIT), connection)
    tables, has_more = databases.find_tables(database, q)
    return {"items": [{"schema_name": schema, "name": name} for schema, name in tables], "has_more": has_more}


@endpoints.get("workspaces/{slug:workspace}/tables/columns", response=TableColumns)
def list_table_columns(request: Request, workspace: str, connection: Text, schema_name: Text, name: Text) -> Answer:
    database = databases.database_of(workspace_for(request, workspace, Action.EDIT), connection)
    return {"items": [each._asdict() for each in databases.columns_of(database, databases.Table(schema_name, name))]}
