"""The read-only SQL console."""

import time
from typing import Any

from django import forms
from django.http import HttpResponse

from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.errors import Busy, Refusal
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.warehouse.queries import PAGE_SECONDS, first_rows
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import grid_of
from workspaces.web.datasets.viewing import site_of
from workspaces.web.forms import CodeField
from workspaces.web.responses import INVALID, posted, show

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
    form = QueryForm(posted(request), initial={"sql": request.GET.get("sql", "")})
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        started = time.monotonic()
        try:
            context["as_of"] = moment = requested_moment(workspace, form.cleaned_data["as_of"])
            sql = query_as_of(site_of(request), form.cleaned_data["sql"], moment)
            context |= grid_of(first_rows(site_of(request), sql, SHOWN_ROWS))
        except Busy:
            raise
        except Refusal as error:
            context["problem"] = error
        context["seconds"] = time.monotonic() - started
    elif form.is_bound:
        context["problem"] = next(iter(form.errors.values()))[0]
    if not request.htmx:
        names = workspace.datasets.filter(environment=request.environment).order_by("code")[:1000]
        context["names"] = {dataset.code: list(dataset.columns) for dataset in names}
    status = INVALID if "problem" in context else 200
    return show(request, "datasets/console.html", context, partial="results", status=status)
