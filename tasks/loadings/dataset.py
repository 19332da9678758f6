"""Loading from a dataset of this workspace, or from one that is shared with it."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from tasks.loadings.base import KnownNames, Loading, LoadingActivity, PreviewedActivity, Relation
from workspaces.datasets.matching import source_key
from workspaces.datasets.sharing import readable_schemas, shared_with
from workspaces.models import Workspace
from workspaces.spec import Exact
from workspaces.warehouse.names import TYPOLOGY_COLUMN, quoted


class DatasetLoading(Loading):
    key = "dataset"
    fields = {key: (Exact | None, Field(default=None, description="A code, or workspace.code for a shared dataset."))}
    label = "Dataset"
    origin = "a dataset"
    icon = "table-cells"
    preview_title = "The first rows that it loads"
    is_repeatable = True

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

    def offered_columns(self, workspace: Workspace, environment: str, target: dict[str, str]) -> dict[str, str]:
        host, _, code = self.name_in(workspace).rpartition(".")
        own = workspace.datasets.filter(environment=environment)
        datasets = shared_with(workspace, environment).filter(workspace__code=host) if host else own
        if not (dataset := datasets.filter(code=code).first()):
            return {}
        return {**dataset.columns, TYPOLOGY_COLUMN: "text"} if dataset.typologies else dataset.columns

    def stage(self, activity: LoadingActivity) -> Relation:
        return Relation(activity.table_of(self.name))

    def preview(self, activity: PreviewedActivity) -> Relation:
        workspace, (host, _, code) = activity.workspace, self.name.rpartition(".")
        schemas = readable_schemas(workspace, workspace.editing_environment)
        columns = self.offered_columns(workspace, workspace.editing_environment, activity.target_columns)
        return Relation(quoted(schemas.get(host or workspace.code, host), code), list(columns))

    @classmethod
    def choices(cls, known: KnownNames) -> list[str]:
        return [*sorted(known.datasets), *sorted(known.shared)]
