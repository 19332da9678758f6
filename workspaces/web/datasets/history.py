"""A dataset's History tab, one row's history, undo, and the space that history takes."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse

from workspaces.datasets.browsing import MAX_PAGE, NUMBER_TYPES, PAGE_ROWS
from workspaces.datasets.definitions import require_editor
from workspaces.datasets.history import keeping, undoing
from workspaces.datasets.history.differences import Difference, difference_of, row_history
from workspaces.datasets.history.log import find_change, list_changes
from workspaces.errors import NotFound, Refusal
from workspaces.models import Dataset, Workspace
from workspaces.permissions import Action, action_to_change, may
from workspaces.utilities.numbers import whole_number
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.queries import shortened
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import Cell, must_wait
from workspaces.web.datasets.viewing import show_tab, site_of, url_in
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.responses import PAGE_SIZE, ask, go, page_of, posted, refusals_in, show

SEARCHED_CHANGES = 200


class UndoForm(forms.Form):
    comment = forms.CharField(required=False, max_length=1000, help_text="Optional. It is shown in the history.")


class PurgeForm(forms.Form):
    before = forms.DateTimeField(
        required=False, help_text="Optional, such as 2026-03-31. The rows of later changes then stay."
    )
    reason = forms.CharField(max_length=1000, help_text="It goes into the audit log.")


def number_in(request: Request, name: str) -> int | None:
    return whole_number(request.GET.get(name, "")) or None


def may_undo(request: Request) -> bool:
    return may(request.user, action_to_change(request.workspace, request.environment), request.workspace)


def history_must_wait(request: Request, dataset: Dataset) -> bool:
    return must_wait(request, Table.declared(site_of(request).schema, dataset), with_history=True)


def marked(difference: Difference) -> dict[str, Any]:
    """Return the context of history/rows.html, in which each changed cell shows both of its values."""
    numbers = [kind.startswith(NUMBER_TYPES) for _, kind in difference.table.columns]
    rows = []
    for row in difference.rows:
        values = zip(row.before or row.after or [], row.after or row.before or [], numbers, strict=True)
        rows.append(
            (row.verb, [Cell(shortened(new), number, old != new, shortened(old)) for old, new, number in values])
        )
    return {"columns": list(zip(difference.table.names, numbers, strict=True)), "rows": rows}


@needs(Action.VIEW, Dataset)
def show_history(request: Request, dataset: Dataset) -> HttpResponse:
    changes = list_changes(dataset, PAGE_SIZE + 1, number_in(request, "before"))
    context = {
        "changes": changes[:PAGE_SIZE],
        "older": changes[PAGE_SIZE - 1].id if len(changes) > PAGE_SIZE else None,
        "latest": next(iter(list_changes(dataset, 1)), None),
        "may_undo": may_undo(request),
        "undo_days": keeping.UNDO_DAYS,
    }
    if (chosen := number_in(request, "change")) is not None:
        context |= change_context(request, dataset, chosen)
    return show_tab(request, dataset, "history", context, "results" if chosen else "")


def change_context(request: Request, dataset: Dataset, change_id: int) -> dict[str, Any]:
    change, page = find_change(dataset, change_id), min(number_in(request, "page") or 1, MAX_PAGE)
    if history_must_wait(request, dataset):
        return {"change": change, "is_pending": True}
    try:
        difference = difference_of(dataset, change, PAGE_ROWS, (page - 1) * PAGE_ROWS)
    except Refusal as refusal:
        return {"change": change, "problem": str(refusal)}
    has_more = sum(difference.counts.values()) > page * PAGE_ROWS
    return {
        "change": change,
        "counts": difference.counts,
        "grid": marked(difference),
        "number": page,
        "has_more": has_more,
    }


@needs(Action.VIEW, Dataset)
def show_row_history(request: Request, dataset: Dataset) -> HttpResponse:
    key = request.GET.getlist("key")
    context: dict[str, Any] = {"dataset": dataset, "tab": "history", "site": site_of(request)}
    context["key"] = list(zip(Table.declared("", dataset).key, key, strict=False))
    if history_must_wait(request, dataset):
        return show(request, "history/row.html", context | {"is_pending": True})
    try:
        entries, context["older"] = row_history(dataset, key, SEARCHED_CHANGES, number_in(request, "before"))
        context["entries"] = [(change, marked(found)) for change, found in entries if found]
        context["unknown"] = [change for change, found in entries if not found]
    except Refusal as refusal:
        context["problem"] = str(refusal)
    return show(request, "history/row.html", context, partial="results")


@needs(Action.VIEW, Workspace)
def open_version(request: Request, workspace: Workspace) -> HttpResponse:
    """Redirect to a version that an attempt has recorded as `schema.dataset` and an id."""
    if "table" not in request.GET:
        return redirect(url_in(request, "dataset_history_space", workspace.code))
    schema, _, code = request.GET["table"].partition(".")
    own_schema = site_of(request).schema
    dataset = workspace.datasets.filter(environment=request.environment, code=code).first()
    if not dataset or schema not in (own_schema, f"{own_schema}_reporting"):
        raise NotFound("This dataset has been deleted, or its history belongs to another workspace.")
    if schema != own_schema:
        return redirect("dataset_reporting", dataset.pk)
    return redirect(f"{reverse('dataset_history', args=[dataset.pk])}?change={number_in(request, 'change') or ''}")


@needs(Action.EDIT, Dataset)
def undo_changes(request: Request, dataset: Dataset) -> HttpResponse:
    to = number_in(request, "to")
    title = f"Go back to change {to}?" if to else f"Undo the latest change of {dataset}?"
    return _undo(request, dataset.code, title, "Go back" if to else "Undo", to)


@needs(Action.EDIT, Workspace)
def restore_dataset(request: Request, workspace: Workspace) -> HttpResponse:
    code = request.GET.get("dataset", "")
    return _undo(request, code, f"Restore the dataset {code}?", "Restore", None)


def _undo(request: Request, code: str, title: str, submit: str, to: int | None) -> HttpResponse:
    form, place = UndoForm(posted(request)), (request.workspace, request.environment)
    require_editor(request.user, *place)
    if form.is_valid():
        with refusals_in(form):
            latest, comment = number_in(request, "latest"), form.cleaned_data["comment"]
            line = undoing.undo(request.user, *place, code, to, latest, comment, short_wait())
            dataset = request.workspace.datasets.get(environment=request.environment, code=code)
            return go(request, "dataset_history", dataset.pk, message=line)
    text = "This is a new change, so it can be undone too. Datasets that were made from these rows are not run again."
    return ask(request, form, title, submit, text=text)


@needs(Action.VIEW, Workspace)
def show_space(request: Request, workspace: Workspace) -> HttpResponse:
    spaces = keeping.space_of(workspace, request.environment)
    page = page_of(request, spaces)
    stored = workspace.datasets.filter(environment=request.environment, code__in=[each.dataset for each in page])
    datasets = {dataset.code: dataset for dataset in stored}
    context = {
        "page": page,
        "rows": [(each, datasets.get(each.dataset)) for each in page],
        "total": sum(each.bytes for each in spaces),
        "may_undo": may_undo(request),
        "undo_days": keeping.UNDO_DAYS,
    }
    return show(request, "history/space.html", context)


@needs(Action.ADMINISTER, Workspace)
def purge_history(request: Request, workspace: Workspace) -> HttpResponse:
    form, code = PurgeForm(posted(request)), request.GET.get("dataset", "")
    if form.is_valid():
        with refusals_in(form):
            line = keeping.purge(request.user, workspace, request.environment, code, **form.cleaned_data)
            return go(request, url_in(request, "dataset_history_space", workspace.code), message=line)
    text = "The kept rows are deleted permanently, so these changes can no longer be shown or undone. Their list stays."
    return ask(request, form, f"Purge the history of {code}?", "Purge", text=text, danger=True)


urlpatterns = [
    path("datasets/<int:pk>/history/", show_history, name="dataset_history"),
    path("datasets/<int:pk>/history/row/", show_row_history, name="dataset_row_history"),
    path("datasets/<int:pk>/history/undo/", undo_changes, name="dataset_undo"),
    path("w/<slug:code>/history/", show_space, name="dataset_history_space"),
    path("w/<slug:code>/history/version/", open_version, name="dataset_version"),
    path("w/<slug:code>/history/restore/", restore_dataset, name="dataset_restore"),
    path("w/<slug:code>/history/purge/", purge_history, name="dataset_history_purge"),
]
