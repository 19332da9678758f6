"""Views in which analysts create, follow and withdraw permission requests."""

from datetime import timedelta
from typing import Any

from django import forms
from django.apps import apps
from django.db.models import Q
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from variables.access import visible_globals
from variables.accounts import accounts_of
from variables.models import PermissionRequest
from variables.models.grant import ACCOUNT_FIELDS, MAX_REASON, Account, account_name
from variables.requests import RequestDetails, request_use, withdraw
from variables.web.fields import DayField, VariablesField
from variables.web.lookups import get_or_not_found
from workspaces.accounts.members import display_name
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.utilities.numbers import whole_number
from workspaces.web.access import Request, signed_in
from workspaces.web.responses import go, page_of, posted, refusals_in, show

DEFAULT_DURATION = timedelta(days=90)


class RequestForm(forms.Form):
    variables = VariablesField(help_text="One name, or several separated by commas.")
    account = forms.ChoiceField(
        required=False, help_text="Scheduled runs and Dev-Prod production use the workspace's production account."
    )
    until = DayField(required=False, label="Last day", help_text="A production account's permission needs no end date.")
    reason = forms.CharField(max_length=MAX_REASON, help_text=f"Up to {MAX_REASON} characters.")

    def __init__(self, user: User, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        fields: dict[str, Any] = self.fields
        fields["variables"].queryset = visible_globals(user)
        self.accounts: dict[str, Account] = {
            "": user,
            **{display_name(group): group for group in user.groups.order_by("name")},
            **{each.code: each for each in Workspace.objects.permitted(user, Action.EDIT).order_by("code")},
        }
        labels = {key: capfirst(account_name(account)) for key, account in self.accounts.items()}
        fields["account"].choices = labels | {"": f"Myself ({user})"}

    def clean_account(self) -> Account:
        return self.accounts[self.cleaned_data["account"]]


@signed_in
def create_request(request: Request) -> HttpResponse:
    user, query = request.user, request.GET
    workspace, activity = request_origin(request)
    initial = {
        "variables": ", ".join(query.getlist("variable")),
        "account": workspace.code if workspace and query.get("account") == "production" else query.get("account"),
        "until": timezone.localdate() + DEFAULT_DURATION,
    }
    form = RequestForm(user, posted(request), initial)
    if form.is_valid():
        with refusals_in(form):
            cleaned = form.cleaned_data
            names = [variable.name for variable in cleaned["variables"]]
            request_use(
                user,
                RequestDetails(names, cleaned["account"], cleaned["until"], cleaned["reason"], workspace, activity),
            )
            return go(request, "request_list", message="Requested. You will be notified of the decision.")
    context = {"form": form, "needed_in": workspace, "needed_for": activity}
    return show(request, "variables/permissions/request.html", context)


def request_origin(request: Request) -> tuple[Workspace | None, str]:
    """Return the workspace and activity that the link names, if the user may see them."""
    user, query = request.user, request.GET
    workspace = Workspace.objects.permitted(user, Action.VIEW).filter(code=query.get("workspace", "")).first()
    number = whole_number(query.get("activity", ""))
    if not (workspace and number):
        return workspace, ""
    activities = apps.get_model("tasks.Activity").objects.filter(dtp__workspace=workspace, pk=number)
    return workspace, "/".join(activities.values_list("dtp__code", "code").first() or ())


@signed_in
def list_requests(request: Request) -> HttpResponse:
    mine = PermissionRequest.objects.filter(Q(requester=request.user) | accounts_of(request.user, Action.EDIT))
    rows = mine.select_related("variable__owner", *ACCOUNT_FIELDS, "requester", "decided_by").order_by("-pk")
    return show(request, "variables/permissions/requests.html", {"page": page_of(request, rows)})


@signed_in
@require_POST
def withdraw_request(request: Request, pk: int) -> HttpResponse:
    withdraw(request.user, get_or_not_found(PermissionRequest.objects.filter(requester=request.user), pk).pk)
    return go(request, "request_list", message="Withdrawn.")


urlpatterns = [
    path("permissions/requests/", list_requests, name="request_list"),
    path("permissions/requests/new/", create_request, name="request_create"),
    path("permissions/requests/<int:pk>/withdraw/", withdraw_request, name="request_withdraw"),
]
