"""The read-only SQL console."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpResponse

from workspaces.datasets.browsing import editable_query
from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.datasets.sharing import find_shared
from workspaces.errors import Busy, Refusal
from workspaces.models import Dataset, Workspace
from workspaces.permissions import Action
from workspaces.warehouse.catalog import Table, layers
from workspaces.warehouse.queries import PAGE_SECONDS, first_rows
from workspaces.web.access import Request, needs
from workspaces.web.datasets.chart import chart_of
from workspaces.web.datasets.completion import completions_of
from workspaces.web.datasets.grid import selection_of, totalled_grid_of
from workspaces.web.datasets.viewing import site_of
from workspaces.web.forms import CodeField
from workspaces.web.responses import INVALID, go, posted, show

SHOWN_ROWS = 200


class QueryForm(forms.Form):
    sql = CodeField(
        label="Query",
        error_messages={"required": "Write a query first."},
        help_text=f"Read-only, for up to {PAGE_SECONDS} seconds. Ctrl-Space completes, Ctrl-Enter runs.",
    )
    as_of = forms.CharField(required=False)


@needs(Action.VIEW, Workspace, post=Action.VIEW)
def run_query(request: Request, workspace: Workspace) -> HttpResponse:
    """Show the console. A link can prefill the query, but only a POST runs it."""
    if request.htmx and request.method == "GET" and not request.htmx.history_restore_request:
        return go(request, request.get_full_path())
    form = QueryForm(posted(request), initial={name: request.GET.get(name, "") for name in QueryForm.base_fields})
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        started = time.monotonic()
        with problem_in(context):
            context["as_of"] = moment = requested_moment(workspace, form.cleaned_data["as_of"])
            sql = query_as_of(site_of(request), form.cleaned_data["sql"], moment)
            result = first_rows(site_of(request), sql, SHOWN_ROWS)
            context |= totalled_grid_of(result) | {"chart": chart_of(result), "chart_kind": request.POST.get("chart")}
        context["seconds"] = time.monotonic() - started
    elif not form.is_bound and (name := request.GET.get("dataset")):
        with problem_in(context):
            form.initial["sql"] = editable_query(site_of(request), _grid_table(request, name), selection_of(request))
    return show_console(request, context)


def _grid_table(request: Request, name: str) -> Table:
    """Return the table of the grid whose Query button was pressed."""
    if "." in name:
        shared = find_shared(request.workspace, request.environment, name)
        return Table.declared(shared.workspace.schema(shared.environment), shared)
    site, place = site_of(request), {"workspace": request.workspace, "environment": request.environment}
    dataset = Dataset.objects.get_permitted(request.user, Action.VIEW, **place, code=name)
    return layers(site.schema, site.reporting_schema, dataset)[request.GET.get("layer") == "reporting"]


@contextmanager
def problem_in(context: dict[str, Any]) -> Iterator[None]:
    """Show a refusal below the query, so that the query is kept."""
    try:
        yield
    except Busy:
        raise
    except Refusal as error:
        context["problem"] = error


def show_console(request: Request, context: dict[str, Any]) -> HttpResponse:
    if errors := context["form"].errors:
        context["problem"] = next(iter(errors.values()))[0]
    if not request.htmx:
        names = request.workspace.datasets.filter(environment=request.environment).order_by("code")[:1000]
        context["names"] = completions_of({dataset.code: dataset for dataset in names})
    status = INVALID if "problem" in context else 200
    return show(request, "datasets/console.html", context, partial="results", status=status)
