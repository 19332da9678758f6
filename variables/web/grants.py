"""Who holds which permission: listing, granting directly, renewing, revoking and returning."""

from typing import Any

from django import forms
from django.db.models import OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.urls import path

from variables.access import live_grants, managed_by, manages, permits, visible_globals
from variables.accounts import accounts_of, active_people
from variables.grants import grant, revoke
from variables.models import GlobalVariable, Grant
from variables.web.fields import DayField, SuggestingInput, VariablesField
from variables.web.lookups import one_of
from workspaces.errors import Forbidden
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, signed_in
from workspaces.web.navigation import PANEL, Link
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show

DATASETS_ARE_OPEN = "What an activity writes into a dataset is data that the workspace's members can read."


class TermForm(forms.Form):
    until = DayField(required=False, label="Last day", help_text="Leave it empty for no end.")


class GrantForm(TermForm):
    variables = VariablesField(help_text="One name, or several with commas between them.")
    person = forms.ModelChoiceField(
        active_people(),
        required=False,
        to_field_name="username",
        widget=SuggestingInput,
        error_messages={"invalid_choice": "There is no active user of that name."},
    )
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

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["person"]) == bool(self.cleaned_data["workspace"]):
            self.add_error("person", "Name either a person or a workspace.")


def listed(request: Request, grants: QuerySet[Grant]) -> dict[str, Any]:
    if text := request.GET.get("q", "").strip():
        holder = Q(user__username__icontains=text) | Q(workspace__code__icontains=text)
        grants = grants.filter(holder | Q(content_object__name__icontains=text))
    rows = grants.select_related("content_object", "user", "workspace", "granted_by")
    return {"page": page_of(request, rows.order_by("-pk"))}


@signed_in
def list_permissions(request: Request) -> HttpResponse:
    context = listed(request, Grant.objects.filter(accounts_of(request.user, Action.EDIT)))
    context["administered"] = set(Workspace.objects.permitted(request.user, Action.ADMINISTER))
    return show(request, "variables/permissions/mine.html", context, partial="results")


@signed_in
def list_grants(request: Request) -> HttpResponse:
    context = listed(request, Grant.objects.filter(content_object__in=managed_by(request.user)))
    context["is_manager"] = managed_by(request.user).exists()
    return show(request, "variables/permissions/grants.html", context, partial="results")


@signed_in
def show_person(request: Request, pk: int) -> HttpResponse:
    """The controlled variables that a person can use, among those that the reader manages."""
    reader = request.user
    holders = User.people().filter(Q(pk=reader.pk) | Q(pk__in=managed_by(reader).values("grants__user")))
    person = one_of(User.people() if reader.is_superuser else holders, pk)
    variables = GlobalVariable.objects.all() if person == reader else managed_by(reader)
    until = live_grants().filter(content_object=OuterRef("pk"), user=person).values("until")
    usable = variables.filter(permits(person), controlled=True).annotate(until=until).order_by("name")
    return show(request, "variables/permissions/person.html", {"person": person, "page": page_of(request, usable)})


@signed_in
def create_grant(request: Request) -> HttpResponse:
    if not managed_by(request.user).exists():
        raise Forbidden(f"{request.user} owns no global variable, and so has none to grant.")
    form = GrantForm(request.user, posted(request), {"variables": request.GET.get("variable")})
    if form.is_valid():
        with refusals_in(form):
            typed = form.cleaned_data
            if foreign := [each.name for each in typed["variables"] if not manages(request.user, each)]:
                form.add_error("variables", f"You do not own {', '.join(foreign)}. Ask the owner.")
            else:
                grant(request.user, typed["variables"], typed["person"] or typed["workspace"], typed["until"])
                return go(request, "grant_list", message="Granted.")
    return ask(request, form, "Grant permission", "Grant", text=DATASETS_ARE_OPEN)


@signed_in
def renew_grant(request: Request, pk: int) -> HttpResponse:
    given = one_of(Grant.objects.filter(content_object__in=managed_by(request.user)), pk)
    form = TermForm(posted(request), initial={"until": given.until})
    if form.is_valid():
        with refusals_in(form):
            grant(request.user, [given.content_object], given.account, form.cleaned_data["until"])
            return go(request, "grant_list", message="Renewed.")
    return ask(request, form, f"Renew {given}", "Renew")


@signed_in
def end_grant(request: Request, pk: int) -> HttpResponse:
    user = request.user
    given = one_of(
        Grant.objects.filter(Q(content_object__in=managed_by(user)) | accounts_of(user, Action.ADMINISTER)), pk
    )
    revokes = manages(user, given.content_object)
    if request.method == "POST":
        revoke(user, given.content_object, given.account)
        return go(
            request, "grant_list" if revokes else "permission_list", message="Revoked." if revokes else "Returned."
        )
    verb = "Revoke" if revokes else "Return"
    also = ", and so do the activities with it that this person saved last" if given.user else ""
    return ask(request, None, f"{verb} {given}?", verb, text=f"Runs that need it stop working{also}.", danger=True)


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
