"""Workspaces and their files."""

from typing import Any

from django.http import HttpResponse
from ninja import Query

from tasks.api.auth import Request
from tasks.api.bodies import TAKES_FILE, received_file, returns_file
from tasks.api.lookups import workspace_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Named, Report, ResponseModel
from tasks.workspace_file import exporting, importing
from tasks.workspace_file.reader import MAX_BYTES
from workspaces.models import Workspace
from workspaces.permissions import Action

endpoints = Endpoints("Workspaces")


class WorkspaceSummary(ResponseModel):
    code: str
    name: str
    timezone: str
    mode: Workspace.Mode
    distributed: bool
    four_eyes: bool


class Imported(Report):
    workspace: Named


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


@endpoints.post("imports", response=Imported, openapi_extra=TAKES_FILE)
def import_workspace(request: Request, allow_data_loss: bool = False) -> Any:
    """Create or update the workspace that the file in the body names, all or nothing."""
    with received_file(request, MAX_BYTES) as path:
        return importing.import_workspace(request.auth, path.read_bytes(), allow_data_loss=allow_data_loss)
