"""Downloads of a dataset or of a query's result."""

from contextlib import ExitStack
from tempfile import TemporaryFile

from django.http import FileResponse, HttpResponseBase

from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.models import Dataset, User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import selection_of
from workspaces.web.datasets.viewing import site_of
from workspaces.web.responses import show


@needs(Action.VIEW, Dataset)
def export_dataset(request: Request, dataset: Dataset) -> HttpResponseBase:
    is_reporting, selection = request.GET.get("layer") == "reporting", selection_of(request)
    if "format" not in request.GET:
        context = {"dataset": dataset, "is_reporting": is_reporting, "selection": selection}
        return show(request, "files/export.html", context)
    from workspaces.exports.exporting import dataset_query

    query = dataset_query(dataset, request.GET.get("typology", ""), is_reporting, selection)
    return download(request.user, dataset.workspace, dataset.environment, query, dataset.code, request.GET["format"])


@needs(Action.VIEW, Workspace, post=Action.VIEW)
def export_query(request: Request, workspace: Workspace) -> HttpResponseBase:
    query = request.POST.get("sql", "").replace("\r\n", "\n")
    query = query_as_of(site_of(request), query, requested_moment(workspace, request.POST.get("as_of")))
    name, format = f"{workspace}_query", request.POST.get("format", "csv")
    return download(request.user, workspace, request.environment, query, name, format)


def download(actor: User, workspace: Workspace, environment: str, query: str, name: str, format: str) -> FileResponse:
    """Export to a temporary file first, so that a late error shows a message instead of a partial download."""
    from workspaces.exports.exporting import export_rows

    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        export_rows(actor, workspace, environment, query, format, file)
        file.seek(0)
        on_failure.pop_all()
    return FileResponse(file, as_attachment=True, filename=f"{name}.{format}")
