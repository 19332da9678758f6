"""The checks of a run that have found rows, and those rows."""

from django.http import FileResponse, HttpResponse

from tasks.models import FailedCheck, Run
from tasks.runs.failed_checks import export_check, rows_of, visible_checks
from workspaces.permissions import Action
from workspaces.warehouse.queries import Column, Sample, shortened
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import grid_of
from workspaces.web.responses import page_of, show


@needs(Action.VIEW, Run)
def list_checks(request: Request, run: Run) -> HttpResponse:
    page = page_of(request, visible_checks(request.user, run))
    return show(request, "tasks/runs/checks.html", {"run": run, "page": page, "checks": page}, partial="results")


@needs(Action.VIEW, FailedCheck)
def show_check(request: Request, check: FailedCheck) -> HttpResponse:
    page = page_of(request, rows_of(request.user, check, request.GET.get("q", "").strip()))
    rows = [tuple(map(shortened, row)) for row in page]
    grid = grid_of(Sample([Column.of_type(*column) for column in check.columns], rows, has_more=False))
    context = {"run": check.run, "check": check, "page": page, **grid}
    return show(request, "tasks/runs/check.html", context, partial="results")


@needs(Action.VIEW, FailedCheck)
def download_check(request: Request, check: FailedCheck) -> FileResponse:
    return FileResponse(export_check(request.user, check, request.GET.get("format", "csv")), as_attachment=True)
