"""Views to list, create, renew, revoke and return grants."""

from datetime import date
from typing import Any

from django import forms
from django.db.models import OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.urls import path

from variables.access import grants_to, managed_by, manages, permitted_filter, visible_globals
from variables.accounts import accounts_of
from variables.grants import describe_end_date, describe_shortening, expiry_time, grant, revoke
from variables.models import GlobalVariable, Grant
from variables.models.grant import ACCOUNT_FIELDS, Account, account_name
from variables.web.fields import DayField, SuggestingInput, VariablesField
from variables.web.lookups import get_or_not_found
from workspaces.accounts.members import Member, find_member
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import PANEL, Link
from workspaces.web.responses import ask, confirmation, go, page_of, posted, refusals_in, show

DATASET_WARNING = "If an activity writes the value into a dataset, the workspace's members can read it."


class EndDateForm(forms.Form):
    until = DayField(required=False, label="Last day", help_text="Leave it empty for no end date.")


class GrantForm(EndDateForm):
    variables = VariablesField(help_text="One name, or several separated by commas.")
    person = forms.CharField(required=False, label="User or group", max_length=160, widget=SuggestingInput)
    workspace = forms.ModelChoiceField(
        Workspace.objects.none(),
        required=False,
        to_field_name="code",
        label="Or the production account of",
        empty_label="No workspace",
    )
    field_order = ["variables", "person", "workspace", "until"]

    def __init__(self, user: User, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        fields: dict[str, Any] = self.fields
        fields["variables"].queryset = visible_globals(user)
        fields["workspace"].queryset = Workspace.objects.permitted(user, Action.VIEW).order_by("code")

    def clean_person(self) -> Member | None:
        try:
            return find_member(self.cleaned_data["person"]) if self.cleaned_data["person"] else None
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["person"]) == bool(self.cleaned_data["workspace"]):
            self.add_error("person", "Name either a user or group, or a workspace.")


def grant_list_context(request: Request, grants: QuerySet[Grant]) -> dict[str, Any]:
    if text := request.GET.get("q", "").strip():
        holder = Q(user__username__icontains=text) | Q(group__name__icontains=text) | Q(workspace__code__icontains=text)
        grants = grants.filter(holder | Q(content_object__name__icontains=text))
    rows = grants.select_related("content_object", *ACCOUNT_FIELDS, "granted_by")
    return {"page": page_of(request, rows.order_by("-pk"))}


@signed_in
def list_permissions(request: Request) -> HttpResponse:
    context = grant_list_context(request, Grant.objects.filter(accounts_of(request.user, Action.EDIT)))
    context["administered"] = set(Workspace.objects.permitted(request.user, Action.ADMINISTER))
    return show(request, "variables/permissions/mine.html", context, partial="results")


@signed_in
def list_grants(request: Request) -> HttpResponse:
    context = grant_list_context(request, Grant.objects.filter(content_object__in=managed_by(request.user)))
    context["is_manager"] = managed_by(request.user).exists()
    return show(request, "variables/permissions/grants.html", context, partial="results")


@signed_in
def show_person(request: Request, pk: int) -> HttpResponse:
    """Show the controlled variables that a person can use, among those that the reader manages."""
    reader = request.user
    holders = User.people().filter(Q(pk=reader.pk) | Q(pk__in=managed_by(reader).values("grants__user")))
    person = get_or_not_found(User.people() if reader.is_superuser else holders, pk)
    variables = GlobalVariable.objects.all() if person == reader else managed_by(reader)
    until = grants_to(person).filter(content_object=OuterRef("pk")).values("until")[:1]
    usable = variables.filter(permitted_filter(person), controlled=True).annotate(until=until).order_by("name")
    return show(request, "variables/permissions/person.html", {"person": person, "page": page_of(request, usable)})


@signed_in
def create_grant(request: Request) -> HttpResponse:
    if not managed_by(request.user).exists():
        raise Forbidden(f"{request.user} owns no global variable, and so has none to grant.")
    form = GrantForm(request.user, posted(request), {"variables": request.GET.get("variable")})
    if form.is_valid():
        with refusals_in(form):
            cleaned = form.cleaned_data
            if not_owned := [each.name for each in cleaned["variables"] if not manages(request.user, each)]:
                form.add_error("variables", f"You do not own {', '.join(not_owned)}. Ask the owner.")
            else:
                account = cleaned["person"] or cleaned["workspace"]
                return grant_once_confirmed(request, cleaned["variables"], account, cleaned["until"])
    return ask(request, form, "Grant permission", "Grant", text=DATASET_WARNING)


@signed_in
def renew_grant(request: Request, pk: int) -> HttpResponse:
    existing = get_or_not_found(Grant.objects.filter(content_object__in=managed_by(request.user)), pk)
    form = EndDateForm(posted(request), initial={"until": existing.until})
    if form.is_valid():
        with refusals_in(form):
            return grant_once_confirmed(
                request, [existing.content_object], existing.account, form.cleaned_data["until"]
            )
    return ask(request, form, f"Renew {existing}", "Renew")


def grant_once_confirmed(
    request: Request, variables: list[GlobalVariable], account: Account, until: date | None
) -> HttpResponse:
    expiry_time(until, account)
    shortening = describe_shortening(variables, account, until)
    if question := confirmation(request, f"End the permission on {until}?", "Shorten it", shortening):
        return question
    grant(request.user, variables, account, until)
    return go(request, "grant_list", message=f"Granted to {account_name(account)} {describe_end_date(until)}.")


@signed_in
def end_grant(request: Request, pk: int) -> HttpResponse:
    user = request.user
    existing = get_or_not_found(
        Grant.objects.filter(Q(content_object__in=managed_by(user)) | accounts_of(user, Action.ADMINISTER)), pk
    )
    is_manager = manages(user, existing.content_object)
    if request.method == "POST":
        revoke(user, existing.content_object, existing.account)
        return go(
            request,
            "grant_list" if is_manager else "permission_list",
            message="Revoked." if is_manager else "You gave up the permission.",
        )
    verb = "Revoke" if is_manager else "Give up"
    also = ", and so do the activities that use it and were last saved by them" * (not existing.workspace)
    return ask(request, None, f"{verb} {existing}?", verb, text=f"Runs that need it stop working{also}.", danger=True)


PANEL.append(
    Link(
        "Variable permission management",
        "permission_list",
        "key",
        30,
        section="Permission management",
        covers=("permission_", "request_", "grant_"),
    )
)

urlpatterns = [
    path("permissions/", list_permissions, name="permission_list"),
    path("permissions/people/<int:pk>/", show_person, name="grant_person"),
    path("permissions/grants/", list_grants, name="grant_list"),
    path("permissions/grants/new/", create_grant, name="grant_create"),
    path("permissions/grants/<int:pk>/renew/", renew_grant, name="grant_renew"),
    path("permissions/grants/<int:pk>/end/", end_grant, name="grant_end"),
]
