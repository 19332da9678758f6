"""A workspace's Variables tab: what its runs have stored, and the globals that it uses."""

from collections import Counter

from django.http import HttpResponse
from django.urls import path, reverse

from variables.access import denied, hidden_from
from variables.models import GlobalVariable, StoredVariable
from variables.stored_variables import delete_stored
from variables.usage import uses_of
from variables.web.globals import for_reader
from workspaces.models import Workspace
from workspaces.permissions import Action, action_to_change, may
from workspaces.web.access import Request, needs
from workspaces.web.navigation import SETTINGS, Link
from workspaces.web.responses import ask, go, page_of, show


@needs(Action.VIEW, Workspace)
def list_stored(request: Request, workspace: Workspace) -> HttpResponse:
    page = page_of(request, workspace.stored_variables.filter(environment=request.environment).order_by("name"))
    hidden = set(hidden_from(request.user, {name for stored in page for name in stored.globals_used}))
    context = {
        "page": page,
        "rows": [(stored, sorted(hidden.intersection(stored.globals_used))) for stored in page],
        "may_delete": may(request.user, action_to_change(workspace, request.environment), workspace),
    }
    return show(request, "variables/workspace/stored.html", context)


@needs(Action.VIEW, Workspace)
def list_used_globals(request: Request, workspace: Workspace) -> HttpResponse:
    counts = Counter(use.name for use in uses_of(workspace=workspace) if use.kind != "run")
    page = page_of(request, for_reader(request.user, GlobalVariable.objects.filter(name__in=counts)).order_by("name"))
    context = {
        "page": page,
        "rows": [(variable, counts[variable.name]) for variable in page],
        "production_lacks": denied(workspace, [variable.name for variable in page]),
    }
    return show(request, "variables/workspace/globals.html", context)


@needs(Action.EDIT, StoredVariable)
def remove_stored(request: Request, stored: StoredVariable) -> HttpResponse:
    if request.method == "POST":
        delete_stored(request.user, stored)
        url = f"{reverse('variable_list', args=[stored.workspace.code])}?env={stored.environment}"
        return go(request, url, message=f"Deleted {stored}.")
    text = "Later runs will not find it until one sets it again."
    return ask(request, None, f"Delete the variable {stored}?", "Delete", text=text, danger=True)


SETTINGS.append(Link("Variables", "variable_list", "variable", 40))

urlpatterns = [
    path("w/<slug:code>/variables/", list_stored, name="variable_list"),
    path("w/<slug:code>/variables/globals/", list_used_globals, name="variable_globals"),
    path("stored-variables/<int:pk>/delete/", remove_stored, name="variable_delete"),
]
