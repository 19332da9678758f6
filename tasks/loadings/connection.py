"""Loading the result of a query on an external database."""

from dataclasses import replace

from tasks.documents.pieces import Piece
from tasks.loadings.base import (
    KnownNames,
    Loading,
    LoadingActivity,
    PreviewedActivity,
    Relation,
    as_table,
    new_table_name,
)
from workspaces.datasets.matching import source_key
from workspaces.errors import Refusal, suggestion
from workspaces.models import Connection, Workspace
from workspaces.sources.base import SourceError
from workspaces.spec import Exact, Text
from workspaces.warehouse.names import quoted


def connections_of(known: KnownNames, kind: Connection.Kind) -> list[str]:
    return sorted(name for name, each in known.connections.items() if each == kind)


def check_connection(known: KnownNames, name: str, kind: Connection.Kind) -> None:
    if name not in known.connections:
        raise Refusal(
            f"There is no connection {name or repr(name)}.{suggestion(name, connections_of(known, kind))} "
            "A system administrator defines connections, and chooses which workspaces may use each."
        )
    if (actual := Connection.Kind(known.connections[name])) != kind:
        raise Refusal(
            f"The connection {name} is {actual.label}. A loading has a query for a database, and a path for a store."
        )


class ConnectionLoading(Loading):
    key = "connection"
    fields = {key: (Exact | None, None), "query": (Text, "")}
    required = ("query",)
    advice = " For the files of a store, give a path."
    label = "Connection"
    origin = "a connection"
    icon = "server-stack"

    @property
    def query(self) -> Piece:
        return Piece(f"{self.place}, query", self.values["query"], "external", (*self.path, "query"))

    @property
    def own_pieces(self) -> list[Piece]:
        return [self.query]

    def check(self, known: KnownNames) -> None:
        check_connection(known, self.name, Connection.Kind.DATABASE)

    def source_key(self, workspace: Workspace) -> str:
        return source_key(self.key, self.name, self.query.text)

    def stage(self, activity: LoadingActivity) -> Relation:
        from workspaces.sources.databases import database_of
        from workspaces.sources.staging import stage_source

        transaction = activity.transaction
        with self.placing_errors(transaction):
            database = database_of(activity.workspace, self.name)
            piece = replace(self.query, syntax=database.syntax)
        query = activity.fill(piece)
        connection, table = transaction.flush(), new_table_name(transaction)
        with self.placing_errors(transaction, query):
            source = database.open_query(query.text, activity.timezone, query.arguments)
            columns = stage_source(connection, table, source, activity.is_stopped)
        return Relation(f"{quoted('pg_temp', table)} as source", list(columns))

    def preview(self, activity: PreviewedActivity) -> Relation:
        from workspaces.sources.databases import database_of
        from workspaces.sources.staging import preview_source

        database = database_of(activity.workspace, self.name)
        query = activity.fill(replace(self.query, syntax=database.syntax))
        try:
            preview = preview_source(database.open_query(query.text, activity.workspace.timezone, query.arguments))
        except SourceError as error:
            raise activity.error_in(query, error) from None
        return Relation(as_table(preview, "source"), list(preview.columns))

    @classmethod
    def choices(cls, known: KnownNames) -> list[str]:
        return connections_of(known, Connection.Kind.DATABASE)
