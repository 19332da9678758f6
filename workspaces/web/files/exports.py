"""Downloads of a dataset or of a query's result."""

from mimetypes import guess_type

from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.exports import downloads
from workspaces.exports.downloads import ExportRequest
from workspaces.files.storage import content
from workspaces.models import Dataset, Export, StoredFile, User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import selection_of
from workspaces.web.datasets.viewing import site_of
from workspaces.web.responses import go, show


@needs(Action.VIEW, Dataset)
def export_dataset(request: Request, dataset: Dataset) -> HttpResponseBase:
    is_reporting, selection = request.GET.get("layer") == "reporting", selection_of(request)
    if "format" not in request.GET:
        context = {"dataset": dataset, "is_reporting": is_reporting, "selection": selection}
        return show(request, "files/export.html", context)
    from workspaces.exports.exporting import dataset_query

    query = dataset_query(dataset, request.GET.get("typology", ""), is_reporting, selection)
    return _export(request, query, dataset.code, request.GET["format"])


@needs(Action.VIEW, Workspace, post=Action.VIEW)
def export_query(request: Request, workspace: Workspace) -> HttpResponseBase:
    query = request.POST.get("sql", "").replace("\r\n", "\n")
    query = query_as_of(site_of(request), query, requested_moment(workspace, request.POST.get("as_of")))
    return _export(request, query, f"{workspace}_query", request.POST.get("format", "csv"))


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
