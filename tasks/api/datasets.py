"""Operations on dataset definitions."""

from typing import Self

from ninja import Query, Status
from pydantic import Field, model_validator

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.renames import RewrittenText
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Edit, Env, Named, New, ResponseModel, Stored, fields_of
from tasks.documents.errors import Conflict
from tasks.production.four_eyes import refuse_unreviewed_change
from tasks.schema.validation import validated
from workspaces.datasets import definitions
from workspaces.datasets.changes import Change, changing
from workspaces.datasets.column_renames import save_with_renames
from workspaces.datasets.effects import effects_of_saving
from workspaces.datasets.following import change_dataset, settle_columns
from workspaces.datasets.tables import StaleDataset
from workspaces.errors import Refusal
from workspaces.models import Dataset, Environment
from workspaces.permissions import Action
from workspaces.spec import DatasetSpec, Label

endpoints = Endpoints("Datasets")


class DatasetSummary(ResponseModel):
    id: int
    workspace: Named
    environment: Environment
    code: str


class DatasetDetail(DatasetSummary):
    revision: int
    definition: Stored[DatasetSpec]


class PartialDataset(DatasetSpec):
    """What it leaves out stays as it is. What depends on that is checked once the two have been joined."""

    @model_validator(mode="after")
    def check_files(self) -> Self:
        return self

    def _type_of(self, name: str, subject: str) -> str:
        return super()._type_of(name, subject) if self.columns else "text"


class DatasetEdit(Edit[PartialDataset]):
    renames: dict[Label, Label] = Field(default={}, description="Old names of columns to new. They keep their values.")
    allow_data_loss: bool = False


class DatasetEffects(ResponseModel):
    columns: list[str] = Field(description="Those that would be dropped, renamed or given another type.")
    effects: list[str] = Field(description="One sentence for each thing that depends on them.")
    edits: list[RewrittenText] = Field(description="The code that would follow a rename.")
    remaining: list[str] = Field(description="One sentence for each thing that cannot follow a rename.")


def detail(dataset: Dataset) -> Answer:
    return fields_of(dataset, DatasetDetail, definition=definitions.spec_of(dataset).document())


def editable(request: Request, pk: int) -> Dataset:
    """Return the dataset if the user may edit it. This precedes the turn, so a forbidden change blocks no runs."""
    dataset = row_for(request, Dataset, pk)
    definitions.require_editor(request.auth, dataset.workspace, dataset.environment)
    return dataset


@endpoints.get("workspaces/{slug:workspace}/datasets", response=Page[DatasetSummary])
def list_datasets(
    request: Request, workspace: str, window: Query[Window], env: Env = None, code: str | None = None
) -> Answer:
    home = workspace_for(request, workspace)
    return page_of(request, home.datasets.filter(environment=home.environment(env), **given(code=code)), window)


@endpoints.post("workspaces/{slug:workspace}/datasets", response={201: DatasetDetail})
def create_dataset(request: Request, workspace: str, body: New[DatasetSpec]) -> Answer:
    home, spec = workspace_for(request, workspace, Action.EDIT), body.definition
    stored = home.datasets.filter(environment=home.editing_environment, code=spec.code)
    if stored.exists():
        raise Refusal(f"There is a dataset {spec.code} already. Choose another code.")
    spec, place = validated(DatasetSpec, settle_columns(spec.over({}), None)), (home, home.editing_environment)

    def save(change: Change) -> list[str]:
        return definitions.save_dataset(change, request.auth, *place, spec, revision=0)

    change_dataset(request.auth, *place, spec, save)
    return detail(stored.get())


@endpoints.get("datasets/{int:id}", response=DatasetDetail)
def read_dataset(request: Request, id: int) -> Answer:
    return detail(row_for(request, Dataset, id))


def edited_spec(dataset: Dataset, body: DatasetEdit) -> DatasetSpec:
    current = definitions.spec_of(dataset)
    is_following = body.definition.columns_from_query and current.columns
    columns = current.columns if is_following else body.definition.columns or current.columns
    kept = current.storage_for(columns, body.renames) if columns else {}
    kept["key"] = [body.renames.get(name, name) for name in dataset.key]
    spec = validated(DatasetSpec, current.document() | kept | settle_columns(body.definition.over({}), current))
    if spec.code != dataset.code:
        raise Refusal(f"A dataset keeps its code, and this one's is {dataset}.")
    return spec


@endpoints.post("datasets/{int:id}/review", response=DatasetEffects)
def review_dataset(request: Request, id: int, body: DatasetEdit) -> Answer:
    """Show what saving this definition would affect, and change nothing."""
    dataset = editable(request, id)
    effects = effects_of_saving(request.auth, dataset, edited_spec(dataset, body), body.renames)
    return fields_of(effects, DatasetEffects, effects=effects.lines)


@endpoints.put("datasets/{int:id}", response=DatasetDetail)
def save_dataset(request: Request, id: int, body: DatasetEdit) -> Answer:
    """Change the columns, key, typologies, indexes or partitions. What the definition leaves out stays as it is.

    The rows stay, and code follows renamed columns. The change waits for its turn among the runs.
    """
    dataset = editable(request, id)
    refuse_unreviewed_change(dataset)
    spec, place = edited_spec(dataset, body), (dataset.workspace, dataset.environment)

    def save(change: Change) -> list[str]:
        return save_with_renames(change, request.auth, dataset, spec, body.allow_data_loss, body.renames, body.revision)

    try:
        change_dataset(request.auth, *place, dataset.code, save, body.allow_data_loss)
        return read_dataset(request, id)
    except StaleDataset:
        stored = read_dataset(request, id)
        raise Conflict(f"the dataset {dataset}", stored["definition"], stored["revision"]) from None


@endpoints.delete("datasets/{int:id}", response={204: None})
def delete_dataset(request: Request, id: int, allow_data_loss: bool = False) -> Status[None]:
    dataset = editable(request, id)
    with changing(dataset.workspace, dataset.environment, [dataset.code]) as change:
        definitions.delete_dataset(change, request.auth, dataset, allow_data_loss)
    return Status(204, None)
