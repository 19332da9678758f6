from functools import partial

from django.http import HttpResponse
from django.urls import path, reverse

from workspaces.accounts.members import roles_of, set_role
from workspaces.models import Workspace
from workspaces.permissions import ROLES, Action
from workspaces.web.access import Request, needs
from workspaces.web.navigation import SETTINGS, Link
from workspaces.web.roles import RolesPage


def _page(request: Request, workspace: Workspace) -> RolesPage:
    urls = reverse("member_list", args=[workspace.code]), reverse("member_add", args=[workspace.code])
    return RolesPage(request, *urls, list(ROLES), partial(set_role, request.user, workspace), roles_of(workspace))


@needs(Action.VIEW, Workspace, post=Action.ADMINISTER)
def list_members(request: Request, workspace: Workspace) -> HttpResponse:
    if request.method == "POST":
        return _page(request, workspace).change()
    return _page(request, workspace).show("workspaces/members.html", {})


@needs(Action.ADMINISTER, Workspace)
def add_member(request: Request, workspace: Workspace) -> HttpResponse:
    return _page(request, workspace).add("Add a member")


SETTINGS.append(Link("Members", "member_list", "users", 20))

urlpatterns = [
    path("w/<slug:code>/members/", list_members, name="member_list"),
    path("w/<slug:code>/members/add/", add_member, name="member_add"),
]
