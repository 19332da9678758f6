"""The list of global variables, and each one's page."""

from typing import Any

from django.db.models import Case, Count, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Left
from django.http import HttpResponse
from django.urls import path, reverse

from variables.access import denied, grants_to, hidden_from, manages, permitted_filter, visible_globals
from variables.global_changes import for_today, may_create
from variables.models import GlobalValue, GlobalVariable, PermissionRequest
from variables.models.grant import ACCOUNT_FIELDS
from variables.usage import uses_of, visible_to
from variables.web.lookups import get_or_not_found
from workspaces.models import User
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import PANEL, SEARCH, Hit, Link, SearchProvider
from workspaces.web.responses import page_of, show

MAX_GROUPS = 200
VALUE_PREVIEW_LENGTH = 80


@signed_in
def list_globals(request: Request) -> HttpResponse:
    user = request.user
    visible = visible_globals(user)
    filters = {
        "controlled": Q(controlled=True),
        "usable": Q(controlled=False) | permitted_filter(user),
        "owned": Q(owner=user),
    }
    found = matching(visible, request.GET.get("q", "").strip()).filter(filters.get(request.GET.get("show", ""), Q()))
    if group := request.GET.get("group"):
        found = found.filter(group=group)
    page = page_of(request, found.values_list("pk", flat=True))
    context = {
        "page": page,
        "variables": for_reader(user, GlobalVariable.objects.filter(pk__in=list(page))).order_by("group", "name"),
        "groups": visible.exclude(group="").values("group").annotate(size=Count("pk")).order_by("group")[:MAX_GROUPS],
        "may_create": may_create(user),
    }
    return show(request, "variables/globals/list.html", context, partial="results")


def matching(variables: QuerySet[GlobalVariable], text: str) -> QuerySet[GlobalVariable]:
    """Return the variables that match the text. Values are not searched, so that a reader cannot test guesses."""
    fields = ("name", "group", "description", "owner__username")
    if text:
        variables = variables.filter(Q(*((f"{field}__icontains", text) for field in fields), _connector=Q.OR))
    return variables.order_by("group", "name")


def for_reader(user: User, variables: QuerySet[GlobalVariable]) -> QuerySet[GlobalVariable]:
    """Annotate the variables with `usable` and `shown`.

    `shown` is the start of the value, and is fetched only if the reader may see it.
    """
    usable = Q(controlled=False) | permitted_filter(user)
    history = GlobalValue.objects.filter(variable=OuterRef("pk")).order_by("-pk")
    newest = Subquery(history.values(start=Left("value", VALUE_PREVIEW_LENGTH))[:1])
    shown = Case(When(usable & ~Q(kind=GlobalVariable.Kind.SECRET), then=newest))
    return variables.select_related("owner").annotate(usable=usable, shown=shown)


@signed_in
def show_global(request: Request, pk: int) -> HttpResponse:
    user = request.user
    variable = get_or_not_found(for_reader(user, visible_globals(user)), pk)
    is_manager = manages(user, variable)
    tabs = {"uses": uses_tab, "history": history_tab} | ({"access": access_tab} if is_manager else {})
    tab = request.GET["tab"] if request.GET.get("tab") in tabs else "uses"
    current = variable.history.order_by("pk").last()
    shows_date = variable.kind == GlobalVariable.Kind.DATE and not denied(user, [variable.name])
    context = {
        "variable": variable,
        "current": current,
        "today": for_today(current.value) if current and shows_date else None,
        "is_permitted": not hidden_from(user, [variable.name]),
        "is_manager": is_manager,
        "own_grant": grants_to(user).filter(content_object=variable).first(),
        "is_waiting": variable.requests.filter(user=user, state=PermissionRequest.State.PENDING).exists(),
        "tab": tab,
    }
    return show(request, "variables/globals/detail.html", context | tabs[tab](request, variable))


def uses_tab(request: Request, variable: GlobalVariable) -> dict[str, Any]:
    uses = uses_of([variable.name])
    visible = visible_to(request.user, uses)
    return {"page": page_of(request, visible), "unseen": len(uses) - len(visible)}


def history_tab(request: Request, variable: GlobalVariable) -> dict[str, Any]:
    return {"page": page_of(request, variable.history.select_related("set_by").order_by("-pk"))}


def access_tab(request: Request, variable: GlobalVariable) -> dict[str, Any]:
    grants = variable.grants.select_related("content_object", *ACCOUNT_FIELDS, "granted_by")
    return {"page": page_of(request, grants.order_by("workspace__code", "group__name", "user__username"))}


def find_globals(user: User, text: str, limit: int) -> list[Hit]:
    found = matching(visible_globals(user), text)[:limit]
    return [Hit(variable.name, reverse("global_detail", args=[variable.pk]), variable.group) for variable in found]


PANEL.append(Link("Global variables", "global_list", "variable", 20))
SEARCH.append(SearchProvider("Global variables", "variable", 60, find_globals))

urlpatterns = [
    path("globals/", list_globals, name="global_list"),
    path("globals/<int:pk>/", show_global, name="global_detail"),
]
