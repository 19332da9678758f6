from functools import partial

from django.http import HttpResponse
from django.urls import path, reverse

from tasks.dtp_roles import DTP_ROLES, dtp_roles_of, set_dtp_role
from tasks.models import Dtp
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.roles import RolesPage


def _page(request: Request, dtp: Dtp) -> RolesPage:
    urls = reverse("dtp_roles", args=[dtp.pk]), reverse("dtp_role_add", args=[dtp.pk])
    return RolesPage(request, *urls, DTP_ROLES, partial(set_dtp_role, request.user, dtp), dtp_roles_of(dtp))


@needs(Action.VIEW, Dtp, post=Action.ADMINISTER)
def list_dtp_roles(request: Request, dtp: Dtp) -> HttpResponse:
    if request.method == "POST":
        return _page(request, dtp).change()
    return _page(request, dtp).show("tasks/dtp_roles.html", {"dtp": dtp})


@needs(Action.ADMINISTER, Dtp)
def add_dtp_role(request: Request, dtp: Dtp) -> HttpResponse:
    return _page(request, dtp).add(f"Give a role for {dtp}")


urlpatterns = [
    path("dtps/<int:pk>/roles/", list_dtp_roles, name="dtp_roles"),
    path("dtps/<int:pk>/roles/add/", add_dtp_role, name="dtp_role_add"),
]
