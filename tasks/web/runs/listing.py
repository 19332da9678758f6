"""The list of a workspace's runs, and the search for a run by its number."""

from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpResponse
from django.urls import reverse

from tasks.models import Run
from tasks.runs.report import with_latest_start
from variables.web.fields import DayField
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.utilities.numbers import whole_number
from workspaces.web.access import Request, needs
from workspaces.web.navigation import SEARCH, TABS, Hit, Link, SearchProvider
from workspaces.web.responses import page_of, show


class FilterForm(forms.Form):
    q = forms.CharField(label="DTP or run number", required=False, widget=forms.SearchInput({"autocomplete": "off"}))
    state = forms.ChoiceField(
        choices=[("", "Any"), *Run.State.choices, ("warned", "Succeeded with warnings")], required=False
    )
    trigger = forms.ChoiceField(choices=[("", "Any"), *Run.Trigger.choices], required=False)
    since = DayField(label="Business date from", required=False)
    until = DayField(label="Business date to", required=False)

    def condition(self) -> Q:
        self.is_valid()
        given: dict[str, Any] = {name: value for name, value in self.cleaned_data.items() if value}
        text = given.pop("q", "")
        if given.get("state") == "warned":
            given |= {"state": Run.State.SUCCEEDED, "has_warnings": True}
        lookups = {"since": "business_date__gte", "until": "business_date__lte"}
        named = Q(dtp__code__icontains=text) | Q(pk=run_number(text)) if text else Q()
        return named & Q(**{lookups.get(name, name): value for name, value in given.items()})


def run_number(text: str) -> int:
    return whole_number(text.lower().removeprefix("run").strip().removeprefix("#"))


@needs(Action.VIEW, Workspace)
def list_runs(request: Request, workspace: Workspace) -> HttpResponse:
    filters = FilterForm(request.GET)
    condition = filters.condition()
    runs = with_latest_start(
        workspace.runs.filter(condition, environment=request.environment, test__isnull=True)
    ).order_by("-pk")
    page = page_of(request, runs.select_related("dtp", "started_by").defer("dtp__document", "snapshots"))
    context = {
        "filters": filters,
        "page": page,
        "is_filtered": bool(condition),
        "is_live": any(run.is_active for run in page),
    }
    return show(request, "tasks/runs/list.html", context, partial="results")


def find_runs(user: User, text: str, limit: int) -> list[Hit]:
    if not (number := run_number(text)):
        return []
    found = (
        Run.objects.permitted(user, Action.VIEW).filter(pk=number).values_list("workspace__name", "dtp__code", "state")
    )
    url = reverse("run_detail", args=[number])
    return [Hit(f"Run {number}", url, f"{workspace} › {dtp}, {state}") for workspace, dtp, state in found]


PAGES_OF_A_RUN = ("detail", "cancel", "resume", "rerun", "check", "file", "query_plans", "trial", "try")
TABS.append(Link("Runs", "run_list", "play-circle", 20, covers=tuple(f"run_{name}" for name in PAGES_OF_A_RUN)))
SEARCH.append(SearchProvider("Runs", "play-circle", 5, find_runs))
