"""Views to create, edit and delete a global, and to switch its permission control."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from variables.global_changes import require_creator
from variables.global_spec import GlobalSpec
from variables.globals import StaleGlobal, delete_global, find_global, save_global
from variables.grants import grant
from variables.impact import impact_of_control
from variables.models import GlobalVariable
from variables.models.grant import Account, account_name
from variables.web.fields import DayField
from variables.web.global_form import GlobalForm
from variables.web.lookups import managed_global
from workspaces.web.access import Request, signed_in
from workspaces.web.responses import ask, go, posted, refusals_in, show

FORM = "variables/globals/form.html"
MAX_OFFERED = 50


class ControlForm(forms.Form):
    """Submits the requested state, not a toggle, so that two people who both switch do not undo each other."""

    controlled = forms.BooleanField(required=False, widget=forms.HiddenInput)
    revision = forms.IntegerField(widget=forms.HiddenInput, min_value=1)
    grant_to = forms.MultipleChoiceField(required=False, label="Grant it to", widget=forms.CheckboxSelectMultiple)
    until = DayField(required=False, label="Last day of these grants", help_text="Leave it empty for no end date.")

    def __init__(self, data: Any, variable: GlobalVariable, accounts: Sequence[Account]) -> None:
        super().__init__(data, initial={"controlled": not variable.controlled, "revision": variable.revision})
        self.accounts = {account_name(account): account for account in accounts[:MAX_OFFERED]}
        fields: dict[str, Any] = self.fields
        fields["grant_to"].choices = [
            (name, name.replace("the production", "The production")) for name in self.accounts
        ]
        if not accounts:
            del fields["grant_to"], fields["until"]


@signed_in
@never_cache
@sensitive_post_parameters()
def create_global(request: Request) -> HttpResponse:
    require_creator(request.user, "a global variable")
    form = GlobalForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            save_global(request.user, form.spec(), revision=0)
            return go(request, "global_detail", find_global(form.cleaned_data["name"]).pk, message="Created.")
    return show(request, FORM, {"form": form, "title": "New global variable", "submit": "Create"})


@signed_in
@never_cache
@sensitive_post_parameters()
def edit_global(request: Request, pk: int) -> HttpResponse:
    variable = managed_global(request.user, pk, "change")
    form = GlobalForm(posted(request), variable)
    context = {"form": form, "variable": variable, "title": f"Edit {variable}", "submit": "Save"}
    if form.is_valid():
        with refusals_in(form):
            try:
                changed = save_global(request.user, form.spec(), form.cleaned_data["revision"])
            except StaleGlobal:
                variable = managed_global(request.user, pk, "change")
                form = GlobalForm(request.POST.dict() | {"revision": variable.revision}, variable)
                context |= {"form": form, "theirs": form.initial, "submit": "Overwrite with my version"}
                return show(request, FORM, context, status=HTTPStatus.CONFLICT)
            return go(request, "global_detail", pk, message="Saved." if changed else "Nothing changed.")
    return show(request, FORM, context)


@signed_in
def switch_control(request: Request, pk: int) -> HttpResponse:
    variable = managed_global(request.user, pk, "change")
    impact = None if variable.controlled else impact_of_control(variable, request.user)
    form = ControlForm(posted(request), variable, impact.accounts if impact else [])
    if form.is_valid():
        with refusals_in(form), transaction.atomic():
            for name in form.cleaned_data.get("grant_to", ()):
                grant(request.user, [variable], form.accounts[name], form.cleaned_data["until"])
            controlled = form.cleaned_data["controlled"]
            save_global(
                request.user, GlobalSpec(name=variable.name, controlled=controlled), form.cleaned_data["revision"]
            )
            return go(request, "global_detail", pk, message=f"Permission control is {'on' if controlled else 'off'}.")
    return show(request, "variables/globals/control.html", {"form": form, "variable": variable, "impact": impact})


@signed_in
def remove_global(request: Request, pk: int) -> HttpResponse:
    variable = managed_global(request.user, pk, "delete")
    form = forms.Form(posted(request))
    if form.is_valid():
        with refusals_in(form):
            delete_global(request.user, variable)
            return go(request, "global_list", message=f"Deleted {variable}.")
    text = "Its values, grants and requests are deleted too. This cannot be undone."
    return ask(request, form, f"Delete the global variable {variable}?", "Delete", text=text, danger=True)


urlpatterns = [
    path("globals/new/", create_global, name="global_create"),
    path("globals/<int:pk>/edit/", edit_global, name="global_edit"),
    path("globals/<int:pk>/control/", switch_control, name="global_control"),
    path("globals/<int:pk>/delete/", remove_global, name="global_delete"),
]
