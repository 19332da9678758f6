"""The files that a run has exported."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase

from tasks.models import Run, RunFile
from tasks.runs.files import content_to_download, file_entries, visible_files
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.files.exports import stored_download
from workspaces.web.responses import page_of, show

LISTED = 10


def first_files(run: Run, files: QuerySet[RunFile]) -> dict[str, Any]:
    found = list(files[: LISTED + 1])
    return {"files": file_entries(run, found[:LISTED]), "has_more_files": len(found) > LISTED}


@needs(Action.VIEW, Run)
def list_files(request: Request, run: Run) -> HttpResponse:
    page = page_of(request, visible_files(request.user, run))
    context = {"run": run, "page": page, "files": file_entries(run, page)}
    return show(request, "tasks/runs/files.html", context, partial="results")


@needs(Action.VIEW, RunFile)
def download_file(request: Request, file: RunFile) -> HttpResponseBase:
    return stored_download(content_to_download(request.user, file))
