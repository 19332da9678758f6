"""Downloads of a dataset or of a query's result."""

from mimetypes import guess_type
from typing import Any

from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.datasets.sharing import find_shared
from workspaces.exports import downloads
from workspaces.exports.downloads import ExportRequest
from workspaces.files.storage import content
from workspaces.models import Dataset, Export, StoredFile, User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.console import QueryForm, problem_in, show_console
from workspaces.web.datasets.grid import selection_of
from workspaces.web.datasets.viewing import site_of, url_in
from workspaces.web.responses import go, posted, show


@needs(Action.VIEW, Dataset)
def export_dataset(request: Request, dataset: Dataset) -> HttpResponseBase:
    return _export_grid(request, dataset, request.GET.get("layer") == "reporting")


@needs(Action.VIEW, Workspace)
def export_shared(request: Request, workspace: Workspace) -> HttpResponseBase:
    if not (name := request.GET.get("dataset")):
        return go(request, url_in(request, "dataset_list", workspace.code))
    return _export_grid(request, find_shared(workspace, request.environment, name), is_reporting=False)


def _export_grid(request: Request, dataset: Dataset, is_reporting: bool) -> HttpResponseBase:
    selection = selection_of(request)
    if "format" not in request.GET:
        context = {"dataset": dataset, "is_reporting": is_reporting, "selection": selection}
        return show(request, "files/export.html", context)
    from workspaces.exports.exporting import dataset_query

    query = dataset_query(dataset, request.GET.get("typology", ""), is_reporting, selection, site_of(request))
    return _export(request, query, dataset.code, request.GET["format"])


@needs(Action.VIEW, Workspace, post=Action.VIEW)
def export_query(request: Request, workspace: Workspace) -> HttpResponseBase:
    """Download the console's query. If that fails, show the console again with the query and the error."""
    form = QueryForm(posted(request))
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with problem_in(context):
            moment = requested_moment(workspace, form.cleaned_data["as_of"])
            query = query_as_of(site_of(request), form.cleaned_data["sql"], moment)
            return _export(request, query, f"{workspace}_query", request.POST.get("format", "csv"))
    return show_console(request, context)


def _export(request: Request, query: str, name: str, format: str) -> HttpResponseBase:
    wanted = ExportRequest(request.workspace, request.environment, query, name, format)
    if response := immediate_download(request.user, wanted):
        return response
    downloads.start_export(request.user, wanted)
    return go(request, "dataset_exports", request.workspace.code, message="This export continues in the background.")


@needs(Action.VIEW, Workspace)
def list_exports(request: Request, workspace: Workspace) -> HttpResponse:
    exports = downloads.up_to_date(downloads.exports_of(request.user).filter(workspace=workspace))
    context = {"exports": exports, "is_live": any(each.is_busy for each in exports)}
    return show(request, "files/exports.html", context, partial="results")


@needs(Action.VIEW, Export)
def download_export(request: Request, export: Export) -> StreamingHttpResponse:
    return stored_download(downloads.file_of(request.user, export.pk))


@needs(Action.VIEW, Export, post=Action.VIEW)
@require_POST
def delete_export(request: Request, export: Export) -> HttpResponse:
    downloads.discard(downloads.find_export(request.user, export.pk))
    message = f"{'Cancelled' if export.is_busy else 'Deleted'} {export}."
    return go(request, "dataset_exports", export.workspace.code, message=message)


def immediate_download(actor: User, wanted: ExportRequest) -> FileResponse | None:
    file = downloads.export_if_small(actor, wanted)
    return FileResponse(file, as_attachment=True, filename=wanted.file_name) if file else None


def stored_download(file: StoredFile, media_type: str = "") -> StreamingHttpResponse:
    kind = media_type or guess_type(file.name)[0] or "application/octet-stream"
    headers = {
        "Content-Disposition": content_disposition_header(True, file.name) or "",
        "Content-Length": str(file.size),
    }
    return StreamingHttpResponse(content(file), content_type=kind, headers=headers)
