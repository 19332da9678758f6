"""Loading from a dataset of this workspace, or from one that is shared with it."""

from collections.abc import Mapping, Sequence

from pydantic import Field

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
from workspaces.datasets.sharing import readable_schemas, shared_with
from workspaces.models import Dataset, Workspace
from workspaces.sources.base import PREVIEW_ROWS, Preview
from workspaces.spec import Exact
from workspaces.warehouse.names import TYPOLOGY_COLUMN, quoted


class DatasetLoading(Loading):
    key = "dataset"
    fields = {key: (Exact | None, Field(default=None, description="A code, or workspace.code for a shared dataset."))}
    label = "Dataset"
    origin = "a dataset"
    icon = "table-cells"
    preview_title = "The first rows that it loads"

    @property
    def is_repeatable(self) -> bool:
        return True

    @property
    def datasets_read(self) -> Sequence[str]:
        return (self.name,)

    @property
    def uses(self) -> Mapping[str, str]:
        return {}

    def name_in(self, workspace: Workspace) -> str:
        return self.name.removeprefix(f"{workspace.code}.")

    def source_key(self, workspace: Workspace) -> str:
        return source_key(self.key, self.name_in(workspace))

    def dataset_in(self, workspace: Workspace, environment: str) -> Dataset | None:
        host, _, code = self.name_in(workspace).rpartition(".")
        own = workspace.datasets.filter(environment=environment)
        datasets = shared_with(workspace, environment).filter(workspace__code=host) if host else own
        return datasets.filter(code=code).first()

    def offered_columns(self, workspace: Workspace, environment: str, target: dict[str, str]) -> dict[str, str]:
        if not (dataset := self.dataset_in(workspace, environment)):
            return {}
        return {**dataset.columns, TYPOLOGY_COLUMN: "text"} if dataset.typologies else dataset.columns

    def stage(self, activity: LoadingActivity) -> Relation:
        if not (listing := activity.files_of(self.name)):
            return Relation(activity.table_of(self.name))
        from workspaces.sources.file_datasets import stage_files

        transaction = activity.transaction
        with self.placing_errors(transaction):
            table = stage_files(transaction.flush(), new_table_name(transaction), listing, activity.is_stopped)
        return Relation(f"{table} as {quoted(listing.dataset.code)}", list(listing.columns))

    def preview(self, activity: PreviewedActivity) -> Relation:
        workspace, (host, _, code) = activity.workspace, self.name.rpartition(".")
        if (dataset := self.dataset_in(workspace, workspace.editing_environment)) and dataset.files:
            from workspaces.sources.file_datasets import first_rows, present_files

            preview = Preview(dataset.columns, first_rows(present_files(dataset), PREVIEW_ROWS))
            return Relation(as_table(preview, quoted(code)), list(dataset.columns))
        schemas = readable_schemas(workspace, workspace.editing_environment)
        columns = self.offered_columns(workspace, workspace.editing_environment, activity.target_columns)
        return Relation(quoted(schemas.get(host or workspace.code, host), code), list(columns))

    @classmethod
    def choices(cls, known: KnownNames) -> list[str]:
        return [*sorted(known.datasets), *sorted(known.shared)]
