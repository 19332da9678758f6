"""The editable grid. Its draft lives in the browser, which sends all of it for each check, review and save."""

import json
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponse, JsonResponse
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from workspaces.datasets.browsing import FILTER_TESTS, MAX_PAGE, Selection, browse
from workspaces.edits.comparing import Review
from workspaces.edits.saving import editable_table, review_edit, save_edit
from workspaces.edits.spec import MAX_CELLS, MAX_COMMENT_LENGTH, MAX_ROWS, parse_edit
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import TYPOLOGY_COLUMN
from workspaces.web.access import Request, needs
from workspaces.web.datasets.edit_review import NUMBER_TYPES, marks_of, review_context
from workspaces.web.datasets.grid import must_wait, selection_of
from workspaces.web.datasets.viewing import show_tab, site_of
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.files.forms import DATE_ORDERS, DECIMALS
from workspaces.web.responses import refusals_in, show

PAGE_ROWS = 1_000
PAGE_CELLS = 30_000


class CommentForm(forms.Form):
    comment = forms.CharField(
        max_length=MAX_COMMENT_LENGTH,
        help_text="Why do these rows change? The history and the audit log keep it.",
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}),
    )


@needs(Action.WRITE, Dataset)
def show_sheet(request: Request, dataset: Dataset) -> HttpResponse:
    table = editable_table(request.user, dataset)
    selection = replace(selection_of(request), size=min(PAGE_ROWS, PAGE_CELLS // len(table.columns)), as_of=None)
    context: dict[str, Any] = {"rows": [], "has_more": False}
    try:
        if selection.may_read_all and must_wait(request, table, with_history=False):
            context["is_pending"] = True
        else:
            found = browse(site_of(request), table, selection, whole=True)
            context |= {"rows": found.rows, "has_more": found.has_more}
    except Refusal as refusal:
        context["problem"] = str(refusal)
    page = {
        **context,
        "revision": dataset.revision,
        "query": repr(selection),
        "offset": selection.offset,
        "sort": selection.sort,
        "descending": selection.descending,
        "defaults": _defaults(dataset, selection),
    }
    context["sheet_page"] = json.dumps(page)
    context |= {"selection": selection, "table": table, "tests": list(FILTER_TESTS), "last_page": MAX_PAGE}
    context |= {"definition": _definition(request, dataset, table), "decimals": DECIMALS, "date_orders": DATE_ORDERS}
    return show_tab(request, dataset, "sheet", context | {"tab": "rows"}, "results")


def _definition(request: Request, dataset: Dataset, table: Table) -> dict[str, Any]:
    kinds = {TYPOLOGY_COLUMN: " or ".join(dataset.typologies)} | dataset.columns
    columns = [
        {
            "name": name,
            "is_key": name in table.key,
            "is_number": sql_type.startswith(NUMBER_TYPES),
            "help": kinds[name] + (", part of the key" if name in table.key else ""),
        }
        for name, sql_type in table.columns
    ]
    return {
        "columns": columns,
        "revision": dataset.revision,
        "limits": {"rows": MAX_ROWS, "cells": MAX_CELLS},
        "storage_key": f"draft {request.user.pk} {dataset.pk}",
    }


def _defaults(dataset: Dataset, selection: Selection) -> dict[str, str]:
    """Return the values that a new row starts with: the typology, if there is only one or the filter names it."""
    is_named = selection.column in ("", TYPOLOGY_COLUMN) and selection.test in ("is", "contains")
    if is_named and selection.value in dataset.typologies:
        return {TYPOLOGY_COLUMN: selection.value}
    return {TYPOLOGY_COLUMN: dataset.typologies[0]} if len(dataset.typologies) == 1 else {}


def _reviewed(request: Request, dataset: Dataset) -> Review:
    return review_edit(request.user, dataset, parse_edit(request.POST.get("edit", "")))


@needs(Action.WRITE, Dataset)
@require_POST
def check_draft(request: Request, dataset: Dataset) -> HttpResponse:
    return JsonResponse(marks_of(_reviewed(request, dataset)), safe=False)


@needs(Action.WRITE, Dataset)
@require_POST
def review_draft(request: Request, dataset: Dataset) -> HttpResponse:
    """Show the difference in a dialog, and save it when that dialog is submitted."""
    form = CommentForm(request.POST if "save" in request.POST else None, initial=request.POST.dict())
    if form.is_valid():
        edit = parse_edit(request.POST.get("edit", "")).model_copy(update=form.cleaned_data)
        with refusals_in(form):
            lines = save_edit(request.user, dataset, edit, short_wait())
            return _saved(lines[0] if lines else "The rows have these values already.")
    context = {"dataset": dataset, "form": form, "edit": request.POST.get("edit", "")}
    return show(request, "datasets/edit_review.html", context | review_context(_reviewed(request, dataset)))


def _saved(message: str) -> HttpResponse:
    response = HttpResponse(status=204)
    for event, detail in (("close-dialog", {}), ("sheet-saved", {}), ("toast", {"text": message, "tone": "success"})):
        trigger_client_event(response, event, detail)
    return response
