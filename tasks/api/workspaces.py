"""Workspaces and their files."""

from typing import Any, Literal

from django.http import HttpResponse, JsonResponse
from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.bodies import TAKES_FILE, received_file, returns_file
from tasks.api.errors import status_of
from tasks.api.lookups import workspace_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Named, Report, ResponseModel
from tasks.workspace_file import exporting, importing
from tasks.workspace_file.json_schema import workspace_schema
from tasks.workspace_file.reader import MAX_BYTES
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.permissions import Action

endpoints = Endpoints("Workspaces")
TEXT = "text/plain"


class WorkspaceSummary(ResponseModel):
    code: str
    name: str
    timezone: str
    mode: Workspace.Mode
    distributed: bool
    four_eyes: bool


class ImportParameters(BaseModel):
    dry_run: bool = Field(default=False, description="Change nothing. The status is the one that the import would get.")
    strict: bool = Field(default=False, description="Refuse a file that has warnings.")
    prune: bool = Field(default=False, description="Remove what the file does not have.")
    overwrite: bool = Field(default=False, description="Undo changes that others have made since the export.")
    allow_data_loss: bool = Field(default=False, description="Confirm changes that lose values, rows or runs.")
    fingerprint: str | None = Field(default=None, description="That of a dry run, to import only what it showed.")


class ImportDifference(ResponseModel):
    subject: str
    kind: Literal["added", "changed", "removed"]
    diff: str = Field(description="A unified diff of its definition.")


class Imported(Report):
    workspace: Named
    left_behind: list[str] = Field(description="What the workspace has and the file does not.")
    conflicts: list[str] = Field(description="The changes by others that the import undoes.")
    dry_run: bool = Field(description="Only a dry run fills the fields below.")
    differences: list[ImportDifference]
    losses: list[str]
    effects: list[str] = Field(description="What depends on the columns that change.")
    fingerprint: str


@endpoints.get("workspaces", response=Page[WorkspaceSummary])
def list_workspaces(request: Request, window: Query[Window]) -> Answer:
    return page_of(request, Workspace.objects.permitted(request.auth, Action.VIEW), window)


@endpoints.get("workspaces/{slug:workspace}", response=WorkspaceSummary)
def read_workspace(request: Request, workspace: str) -> Workspace:
    return workspace_for(request, workspace)


@endpoints.get("workspaces/{slug:workspace}/file", openapi_extra=returns_file("application/yaml"))
def export_workspace(request: Request, workspace: str) -> HttpResponse:
    """Return the workspace file. It contains no secrets or controlled values."""
    text = exporting.export_workspace(request.auth, workspace_for(request, workspace))
    return HttpResponse(text, content_type="application/yaml")


@endpoints.get("workspaces/{slug:workspace}/folder", openapi_extra=returns_file("application/zip"))
def export_folder(request: Request, workspace: str) -> HttpResponse:
    """Return the workspace as a folder in a ZIP archive. It contains no secrets or controlled values."""
    content = exporting.export_zip(request.auth, workspace_for(request, workspace))
    return HttpResponse(content, content_type="application/zip")


@endpoints.get("file-schema", openapi_extra=returns_file("application/schema+json"))
def read_file_schema(request: Request) -> HttpResponse:
    """Return the JSON Schema of the workspace file, for editors."""
    return JsonResponse(workspace_schema(), content_type="application/schema+json")


@endpoints.post("imports", response=Imported, openapi_extra=TAKES_FILE)
def import_workspace(request: Request, query: Query[ImportParameters]) -> Any:
    """Create or update a workspace, all or nothing. The body is its file, or its folder as ZIP or tar.gz.

    With `Accept: text/plain`, the response is the text that the command prints.
    """
    wants_text = request.get_preferred_type(["application/json", TEXT]) == TEXT
    try:
        with received_file(request, MAX_BYTES) as path:
            report = importing.import_workspace(request.auth, path.read_bytes(), **query.model_dump())
    except Refusal as refusal:
        if not wants_text:
            raise
        return as_text([], refusal)
    if wants_text:
        return as_text(list(report.lines()), report.refusal)
    if report.refusal:
        body = {"error": str(report.refusal), "report": Imported.model_validate(report).model_dump()}
        return JsonResponse(body, status=status_of(report.refusal))
    return report


def as_text(lines: list[str], refusal: Refusal | None) -> HttpResponse:
    text = "".join(f"{line}\n" for line in (*lines, *([refusal] if refusal else [])))
    return HttpResponse(text, f"{TEXT}; charset=utf-8", status_of(refusal) if refusal else 200)
