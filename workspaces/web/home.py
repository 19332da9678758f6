"""The workspace tiles, and search."""

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.urls import path, reverse

from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import PANEL, SEARCH, Hit, Link, SearchProvider
from workspaces.web.responses import page_of, show

HITS_PER_SOURCE = 20


@signed_in
def list_workspaces(request: Request) -> HttpResponse:
    workspaces = _matching_workspaces(request.user, request.GET.get("q", "").strip())
    return show(request, "workspaces/home.html", {"page": page_of(request, workspaces, 48)}, partial="results")


@signed_in
def search(request: Request) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    sources = sorted(SEARCH, key=lambda source: source.order) if text else []
    found = [(source, hits) for source in sources if (hits := list(source.find(request.user, text, HITS_PER_SOURCE)))]
    context = {"text": text, "found": found, "limit": HITS_PER_SOURCE}
    return show(request, "workspaces/search.html", context, partial="results")


def find_workspaces(user: User, text: str, limit: int) -> list[Hit]:
    found = _matching_workspaces(user, text)[:limit]
    return [Hit(workspace.name, reverse("dtp_list", args=[workspace.code]), workspace.code) for workspace in found]


def _matching_workspaces(user: User, text: str) -> QuerySet[Workspace]:
    visible = Workspace.objects.permitted(user, Action.VIEW)
    return visible.filter(Q(name__icontains=text) | Q(code__icontains=text)).order_by("name", "code")


PANEL.append(Link("Workspaces", "home", "squares-2x2", 10))
SEARCH.append(SearchProvider("Workspaces", "squares-2x2", 10, find_workspaces))

urlpatterns = [
    path("", list_workspaces, name="home"),
    path("search/", search, name="search"),
]
