"""Loading from an upload."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tasks.loadings.base import (
    KnownNames,
    Loading,
    LoadingActivity,
    PreviewedActivity,
    Relation,
    as_table,
    new_table_name,
)
from tasks.transaction.statements import FilledCode, Statement, enclosed
from workspaces.errors import Refusal
from workspaces.files.options import UnreadableFile
from workspaces.models import UploadVersion, Workspace
from workspaces.spec import Exact
from workspaces.warehouse.names import quoted

if TYPE_CHECKING:
    from workspaces.sources.upload_columns import Layout

FETCHED_ROWS = 50_000
MAX_SUGGESTED = 1000


class UploadLoading(Loading):
    key = "file"
    fields = {key: (Exact | None, None)}
    label = "Upload"
    origin = "an upload"
    icon = "document-arrow-up"
    is_repeatable = True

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

        transaction = activity.transaction
        connection, table = transaction.flush(), new_table_name(transaction)
        with self.placing_errors(transaction):
            version = version_at(activity.workspace, self.name, activity.frozen_at)
            transaction.record.setdefault("uploads", {})[self.name] = version.number
            layout = self.layout(activity, version)
            try:
                with connection.transaction():
                    notes = stage_upload(connection, table, version, layout, activity.timezone)
            except UnreadableFile:
                if not (self.filter and layout.mapped):
                    raise
                # A row that the filter rejects, such as a subtotal, need not fit the target.
                rejected = self.rejected_rows(activity, version, layout, activity.fill(self.filter))
                notes = stage_upload(connection, table, version, layout, activity.timezone, rejected)
        for note in notes:
            activity.log(f"{self.place.capitalize()}: {note}\n")
        return relation_of(quoted("pg_temp", table), layout)

    def rejected_rows(
        self, activity: LoadingActivity, version: UploadVersion, layout: "Layout", condition: FilledCode
    ) -> Iterator[int]:
        """Stage the file without its mapped columns, and yield the numbers of the rows that the filter rejects."""
        from workspaces.sources.upload_staging import ROW_NUMBER, stage_upload

        transaction = activity.transaction
        unmapped, table = layout._replace(mapped={}), new_table_name(transaction)
        stage_upload(transaction.flush(), table, version, unmapped, activity.timezone)
        head = f"select {quoted(ROW_NUMBER)} from {relation_of(quoted('pg_temp', table), unmapped).sql} where "
        rows = transaction.open(Statement(self.place, [head, *enclosed(condition), " is not true"]))
        while batch := rows.fetch(FETCHED_ROWS):
            yield from (int(number or 0) for (number,) in batch)
        rows.close()

    def preview(self, activity: PreviewedActivity) -> Relation:
        from workspaces.sources.upload_staging import upload_preview
        from workspaces.sources.uploads import version_at

        version = version_at(activity.workspace, self.name)
        layout = self.layout(activity, version)
        return relation_of(as_table(upload_preview(version, layout, activity.workspace.timezone), "staged"), layout)

    def layout(self, activity: LoadingActivity | PreviewedActivity, version: UploadVersion) -> "Layout":
        from workspaces.sources.upload_columns import upload_columns

        expressions = {column: activity.fill(piece).text for column, piece in self.mapping.items()}
        return upload_columns(version, activity.target_columns, expressions)

    @classmethod
    def choices(cls, known: KnownNames) -> list[str]:
        return list(known.workspace.uploads.order_by("name").values_list("name", flat=True)[:MAX_SUGGESTED])


def relation_of(table: str, layout: "Layout") -> Relation:
    from workspaces.sources.upload_staging import mapped_column, upload_relation

    replacements = {key: mapped_column(layout, key) for key in layout.mapped}
    return Relation(upload_relation(table, layout), list(layout.visible), replacements)
