"""Exporting rows as a file, at once or in the background."""

from datetime import datetime
from typing import Literal

from django.http import HttpResponseBase
from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.bodies import returns_file
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Endpoints
from tasks.api.rows import RowChoice, Sql
from tasks.api.schema import Answer, Named, ResponseModel, fields_of
from workspaces.exports import downloads
from workspaces.exports.downloads import ExportRequest
from workspaces.models import Dataset, Export
from workspaces.web.files.exports import immediate_download, stored_download
from workspaces.web.slow_requests import after_sending

endpoints = Endpoints("Data")
Format = Literal["csv", "xlsx", "parquet"]
RETURNS_ROWS = returns_file("*/*")


class ExportDetail(ResponseModel):
    id: int
    workspace: Named
    environment: str
    file_name: str
    state: Literal["queued", "running", "succeeded", "failed"]
    message: str = Field(description="Its progress, its number of rows, or why it failed.")
    size: int | None = Field(description="The file's bytes, once it is complete.")
    created_at: datetime
    expires_at: datetime


def detail_of(export: Export) -> Answer:
    return fields_of(export, ExportDetail, state=export.status, size=export.file.size if export.file else None)


def answer(request: Request, wanted: ExportRequest, background: bool) -> HttpResponseBase | Status[Answer]:
    if not background and (small := immediate_download(request.auth, wanted)):
        return small
    export = downloads.start_export(request.auth, wanted)
    if background:
        return Status(202, detail_of(export))
    response = stored_download(downloads.wait_for_file(export))
    after_sending(response, lambda: downloads.discard(export))
    return response


@endpoints.get("datasets/{int:id}/export", response={202: ExportDetail}, openapi_extra=RETURNS_ROWS)
def export_dataset(
    request: Request,
    id: int,
    choice: Query[RowChoice],
    format: Format = "csv",
    typology: str = "",
    background: bool = False,
) -> HttpResponseBase | Status[Answer]:
    """Export the rows that match the filter, in the chosen order, as a file. With `background`, do not wait for it."""
    from workspaces.exports.exporting import dataset_query

    dataset = row_for(request, Dataset, id)
    query = dataset_query(dataset, typology, choice.layer == "reporting", choice.selection(dataset.workspace))
    wanted = ExportRequest(dataset.workspace, dataset.environment, query, dataset.code, format)
    return answer(request, wanted, background)


@endpoints.post("workspaces/{slug:workspace}/query/export", response={202: ExportDetail}, openapi_extra=RETURNS_ROWS)
def export_query(
    request: Request, workspace: str, body: Sql, format: Format = "csv", background: bool = False
) -> HttpResponseBase | Status[Answer]:
    """Export all rows of one read-only statement as a file. With `background`, do not wait for it."""
    home = workspace_for(request, workspace)
    wanted = ExportRequest(home, home.environment(body.env), body.query(home), f"{home}_query", format)
    return answer(request, wanted, background)


@endpoints.get("workspaces/{slug:workspace}/exports", response=Page[ExportDetail])
def list_exports(request: Request, workspace: str, window: Query[Window]) -> Answer:
    """List your own background exports, newest first."""
    own = downloads.exports_of(request.auth).filter(workspace=workspace_for(request, workspace))
    page = page_of(request, own, window, newest_first=True)
    return page | {"items": list(map(detail_of, downloads.up_to_date(page["items"])))}


@endpoints.get("exports/{int:id}", response=ExportDetail)
def read_export(request: Request, id: int) -> Answer:
    """Return the state and the progress of one of your exports."""
    return detail_of(downloads.find_export(request.auth, id))


@endpoints.get("exports/{int:id}/file", openapi_extra=RETURNS_ROWS)
def download_export(request: Request, id: int) -> HttpResponseBase:
    """Return the file of an export that has succeeded."""
    return stored_download(downloads.file_of(request.auth, id))


@endpoints.delete("exports/{int:id}", response={204: None})
def delete_export(request: Request, id: int) -> None:
    """Delete an export and its file. An unfinished one is cancelled."""
    downloads.discard(downloads.find_export(request.auth, id))
