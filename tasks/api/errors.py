"""The format of error responses, and the HTTP status for each kind of refusal."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from pydantic import Field

from tasks.api.schema import ResponseModel
from tasks.documents.errors import Conflict, DefinitionError
from tasks.workspace_file.conflicts import LostUpdates
from tasks.workspace_file.errors import WorkspaceFileError
from tasks.workspace_file.importing import NotAsReviewed
from tasks.workspace_file.report import HasWarnings
from variables.globals import StaleGlobal
from workspaces.datasets.tables import StaleDataset
from workspaces.errors import Busy, Forbidden, NotFound, Refusal
from workspaces.files.options import UnreadableFile
from workspaces.lifecycle import StaleWorkspace

STATUSES: list[tuple[int, Any]] = [
    (403, Forbidden),
    (404, NotFound),
    (409, Conflict | StaleDataset | StaleGlobal | StaleWorkspace | LostUpdates | NotAsReviewed),
    (422, DefinitionError | WorkspaceFileError | UnreadableFile | HasWarnings),
]


class Problem(ResponseModel):
    path: Sequence[str | int] = Field(description="The keys and list positions that lead to the field.")
    message: str


class Error(ResponseModel):
    error: str = Field(description="What is wrong, where, and what to do.")
    problems: list[Problem] = Field(default=[], description="With 422: each field that is invalid.")
    stored: dict[str, Any] | None = Field(default=None, description="With a stale save: the definition as it is now.")
    revision: int | None = Field(default=None, description="With a stale save: the revision to save over.")
    report: dict[str, Any] | None = Field(default=None, description="With a dry run of a valid file: what it found.")


class Rejection(Refusal):
    """A refusal that is specific to HTTP, with its own status and headers."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def answer_refusal(request: HttpRequest, refusal: Any) -> HttpResponse:
    body: dict[str, Any] = {"error": str(refusal)}
    if isinstance(refusal, Rejection):
        return JsonResponse(body, status=refusal.status, headers=refusal.headers)
    if isinstance(refusal, Busy):
        return JsonResponse(body, status=429, headers={"Retry-After": str(Busy.RETRY_SECONDS)})
    if isinstance(refusal, DefinitionError):
        body["problems"] = [{"path": each.place.path, "message": str(each)} for each in (refusal, *refusal.others)]
    if isinstance(refusal, Conflict):
        body |= {"stored": refusal.stored, "revision": refusal.revision}
    return JsonResponse(body, status=status_of(refusal))


def status_of(refusal: Refusal) -> int:
    if isinstance(refusal, Rejection):
        return refusal.status
    return next((status for status, kinds in STATUSES if isinstance(refusal, kinds)), 400)
