"""Operations on a file dataset's files, and on the files that another dataset has received."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.paging import Limit, Page, link
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Report, ResponseModel
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.sources import loaded_files
from workspaces.sources.file_datasets import present_files
from workspaces.spec import Exact, Spec

endpoints = Endpoints("Datasets")


class Stretch(BaseModel):
    limit: Limit = 100
    offset: Annotated[int, Field(ge=0, le=2**31)] = 0


class DatasetFile(ResponseModel):
    connection: str
    path: str
    size: int
    at: datetime = Field(description="When it was loaded or, for a file dataset, last changed.")
    run: int | None = Field(default=None, description="The run that loaded it.")
    digest: str | None = Field(default=None, description="The SHA-256 of what was loaded.")


class Forgetting(Spec):
    paths: list[Exact] = Field(max_length=10_000)
    connection: Exact = Field(default="", description="Only the files of this store.")


@endpoints.get("datasets/{int:id}/files", response=Page[DatasetFile])
def list_dataset_files(request: Request, id: int, stretch: Query[Stretch]) -> Answer:
    """List a file dataset's files, or those that loadings with `new_only` have put into another dataset."""
    dataset, end = row_for(request, Dataset, id), stretch.offset + stretch.limit
    found: list[object]
    if dataset.files:
        found = [
            file._asdict()
            | {"connection": dataset.files["connection"], "at": datetime.fromtimestamp(file.modified, UTC)}
            for file in present_files(dataset).files[stretch.offset : end + 1]
        ]
    else:
        found = list(map(asdict, loaded_files.loaded_files(dataset, "", stretch.offset, stretch.limit + 1)))
    return {"items": found[: stretch.limit], "next": link(request, "offset", end) if found[stretch.limit :] else None}


@endpoints.post("datasets/{int:id}/files/forget", response=Report)
def forget_files(request: Request, id: int, body: Forgetting) -> Answer:
    """Let the next run load these files again. The rows that came from them stay."""
    dataset = row_for(request, Dataset, id, Action.EDIT)
    return {"changes": [loaded_files.forget_files(request.auth, dataset, body.paths, body.connection)]}
