"""A file dataset's rows and files, and the files that another dataset has received."""

from datetime import UTC, datetime
from typing import Any

from django import forms
from django.http import HttpResponse

from workspaces.datasets.browsing import FILTER_TESTS, PAGE_ROWS, Selection
from workspaces.datasets.uses import file_rows_wanted
from workspaces.errors import Busy, Refusal
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.sources.file_datasets import first_rows, present_files
from workspaces.sources.loaded_files import forget_files, loaded_files
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import MAX_SHOWN_LENGTH, Column, Sample
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import grid_of, selection_of
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, wants_partial


def file_rows(request: Request, dataset: Dataset) -> dict[str, Any]:
    """Return the context for one page of a file dataset's rows. DuckDB sorts and filters them."""
    site, path = Site.of(dataset.workspace, dataset.environment), request.GET.get("file", "")
    table = Table.declared(site.schema, dataset)
    context = {"file": path, "selection": Selection(), "table": None if path else table, "tests": list(FILTER_TESTS)}
    try:
        context["selection"] = selection = selection_of(request)
        if path or not (selection.sort or selection.is_filtered):
            return context | grid_of(_in_order(dataset, path, selection), dataset)
        if not wants_partial(request):
            return context | {"is_pending": True}
        found: Any = file_rows_wanted.send(Dataset, site=site, table=table, selection=selection)[0][1]
    except Busy:
        raise
    except Refusal as refusal:
        return context | {"problem": str(refusal)}
    return context | grid_of(Sample(_columns(dataset), found.rows, found.has_more), dataset)


def _in_order(dataset: Dataset, path: str, selection: Selection) -> Sample:
    found = first_rows(present_files(dataset), PAGE_ROWS + 1, path, selection.offset)
    rows = [tuple(value and value[:MAX_SHOWN_LENGTH] for value in row) for row in found[:PAGE_ROWS]]
    return Sample(_columns(dataset), rows, len(found) > PAGE_ROWS)


def _columns(dataset: Dataset) -> list[Column]:
    return [Column.of_type(name, kind) for name, kind in dataset.columns.items()]


def files_of(request: Request, dataset: Dataset) -> dict[str, Any]:
    text = request.GET.get("q", "").strip()
    if not dataset.files:
        selection = Selection(page=selection_of(request).page)
        found = loaded_files(dataset, text, selection.offset, PAGE_ROWS + 1)
        return {"rows": found[:PAGE_ROWS], "has_more": len(found) > PAGE_ROWS, "window": selection}
    try:
        files = [file for file in present_files(dataset).files if text.casefold() in file.path.casefold()]
    except Busy:
        raise
    except Refusal as refusal:
        return {"problem": str(refusal)}
    page = page_of(request, files)
    return {"page": page, "present": [(file, datetime.fromtimestamp(file.modified, UTC)) for file in page]}


@needs(Action.EDIT, Dataset)
def forget_file(request: Request, dataset: Dataset) -> HttpResponse:
    form, path = forms.Form(posted(request)), request.GET.get("path", "")
    if form.is_valid():
        with refusals_in(form):
            line = forget_files(request.user, dataset, [path], request.GET.get("connection", ""))
            return go(request, "dataset_files", dataset.pk, message=line)
    text = f"The next run loads it again. Its rows stay in {dataset}, so delete them first, or they will appear twice."
    return ask(request, form, f"Forget {path}?", "Forget", text=text, danger=True)
