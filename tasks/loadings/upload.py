"""Loading from an upload."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tasks.documents.pieces import Piece
from tasks.loadings.base import KnownNames, LoadingActivity, PreviewedActivity, Relation, as_table
from tasks.loadings.files import FileLoading, relation_of
from variables.placeholders import may_contain_placeholder
from workspaces.errors import Refusal
from workspaces.models import UploadVersion, Workspace
from workspaces.spec import Exact
from workspaces.warehouse.connections import Connection

if TYPE_CHECKING:
    from workspaces.sources.upload_columns import Layout

MAX_SUGGESTED = 1000


class UploadLoading(FileLoading):
    key = "file"
    fields = {key: (Exact | None, None)}
    label = "Upload"
    origin = "an upload"
    icon = "document-arrow-up"

    @property
    def own_pieces(self) -> list[Piece]:
        piece = Piece(f"{self.place}, upload", self.name, "name", (*self.path, self.key))
        return [piece] if may_contain_placeholder(self.name) else []

    @property
    def is_repeatable(self) -> bool:
        return not self.own_pieces

    def filled_name(self, activity: LoadingActivity | PreviewedActivity) -> str:
        return activity.fill(self.own_pieces[0]).text if self.own_pieces else self.name

    @property
    def uploads_read(self) -> Sequence[str]:
        return (self.name,)

    def offered_columns(self, workspace: Workspace, environment: str, target: dict[str, str]) -> dict[str, str]:
        from workspaces.sources.upload_columns import upload_columns
        from workspaces.sources.uploads import version_at

        try:
            layout = upload_columns(version_at(workspace, self.name), target, self.values["columns"])
        except Refusal:
            return {}
        return {name: column.type for name, column in layout.visible.items()}

    def stage(self, activity: LoadingActivity) -> Relation:
        from workspaces.sources.upload_staging import stage_upload
        from workspaces.sources.uploads import version_at

        def stager(connection: Connection, table: str, layout: "Layout", rejected: Iterable[int]) -> list[str]:
            return stage_upload(connection, table, version, layout, activity.timezone, rejected)

        with self.placing_errors(activity.transaction):
            name = self.filled_name(activity)
            version = version_at(activity.workspace, name, activity.frozen_at)
            activity.transaction.record.setdefault("uploads", {})[name] = version.number
            return self.stage_with(stager, activity, self.layout(activity, version))

    def preview(self, activity: PreviewedActivity) -> Relation:
        from workspaces.sources.upload_staging import upload_preview
        from workspaces.sources.uploads import version_at

        version = version_at(activity.workspace, self.filled_name(activity))
        layout = self.layout(activity, version)
        return relation_of(as_table(upload_preview(version, layout, activity.workspace.timezone), "staged"), layout)

    def layout(self, activity: LoadingActivity | PreviewedActivity, version: UploadVersion) -> "Layout":
        from workspaces.sources.upload_columns import upload_columns

        return upload_columns(version, activity.target_columns, self.expressions(activity))

    @classmethod
    def choices(cls, known: KnownNames) -> list[str]:
        return list(known.workspace.uploads.order_by("name").values_list("name", flat=True)[:MAX_SUGGESTED])
