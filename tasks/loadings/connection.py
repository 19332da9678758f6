"""Loading the result of a query on an external database."""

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
from workspaces.models import Workspace
from workspaces.sources.base import SourceError
from workspaces.spec import Exact, Text
from workspaces.warehouse.names import quoted


class ConnectionLoading(Loading):
    key = "connection"
    fields = {key: (Exact | None, None), "query": (Text, "")}
    required = ("query",)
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
        if self.name not in known.connections:
            raise Refusal(
                f"There is no connection {self.name or repr(self.name)}.{suggestion(self.name, known.connections)} "
                "A system administrator defines connections, and chooses which workspaces may use each."
            )

    def source_key(self, workspace: Workspace) -> str:
        return source_key(self.key, self.name, self.query.text)

    def stage(self, activity: LoadingActivity) -> Relation:
        from workspaces.sources.databases import open_query
        from workspaces.sources.staging import stage_source

        transaction, query = activity.transaction, activity.fill(self.query)
        connection, table = transaction.flush(), new_table_name(transaction)
        with self.placing_errors(transaction, query):
            source = open_query(activity.workspace, self.name, query.text, activity.timezone)
            columns = stage_source(connection, table, source, activity.is_stopped)
        return Relation(f"{quoted('pg_temp', table)} as source", list(columns))

    def preview(self, activity: PreviewedActivity) -> Relation:
        from workspaces.sources.databases import open_query
        from workspaces.sources.staging import preview_source

        workspace, query = activity.workspace, activity.fill(self.query)
        try:
            preview = preview_source(open_query(workspace, self.name, query.text, workspace.timezone))
        except SourceError as error:
            raise activity.error_in(query, error) from None
        return Relation(as_table(preview, "source"), list(preview.columns))

    @classmethod
    def choices(cls, known: KnownNames) -> list[str]:
        return sorted(known.connections)
