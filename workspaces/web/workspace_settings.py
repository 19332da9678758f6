"""Creating a workspace, and its Settings tab."""

from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.urls import path

from workspaces import lifecycle
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs, system_administrator
from workspaces.web.forms import Suggestions
from workspaces.web.navigation import SETTINGS, Link
from workspaces.web.responses import ask, go, posted, refusals_in, show

MODES = {
    Workspace.Mode.BASIC: "Basic: what is saved is what runs",
    Workspace.Mode.DEV_PROD: "Dev-Prod: production runs only what is published",
}


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime"})


class WorkspaceForm(forms.Form):
    name = forms.CharField(max_length=lifecycle.MAX_NAME_LENGTH)
    timezone = forms.CharField(
        label="Time zone",
        initial="UTC",
        max_length=64,
        widget=Suggestions(time_zones),
        help_text="For schedules, business dates, SQL and the times on its pages.",
    )
    mode = forms.ChoiceField(
        choices=MODES.items(),
        initial=Workspace.Mode.BASIC,
        widget=forms.RadioSelect,
        help_text="A Dev-Prod workspace cannot go back to basic. Rows that it already has stay in production, "
        "development starts without rows, and production runs a DTP only once it is published.",
    )


class NewWorkspaceForm(WorkspaceForm):
    code = forms.CharField(
        max_length=32, help_text="Lower-case letters, digits and underscores. It names the schema, and cannot change."
    )
    distributed = forms.BooleanField(required=False, help_text="Its activities may run on distributed workers.")
    field_order = ["name", "code"]

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        if not settings.DISTRIBUTED:
            del self.fields["distributed"]

    def clean_code(self) -> str:
        code: str = self.cleaned_data["code"]
        with refusals_in(self, "code"):
            lifecycle.check_code(code)
        return code


class SettingsForm(WorkspaceForm):
    four_eyes = forms.BooleanField(
        required=False,
        help_text="In Dev-Prod, a version goes live only when an admin who wrote none of its changes publishes it. "
        "All admins are told if this is switched off.",
    )
    revision = forms.IntegerField(widget=forms.HiddenInput)


@system_administrator
def create_workspace(request: Request) -> HttpResponse:
    form = NewWorkspaceForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            workspace = lifecycle.create_workspace(request.user, **form.cleaned_data)
            return go(request, "dtp_list", workspace.code, message=f"Created {workspace.name}.")
    return ask(request, form, "New workspace", "Create")


@needs(Action.ADMINISTER, Workspace)
def change_settings(request: Request, workspace: Workspace) -> HttpResponse:
    saved = {field: getattr(workspace, field) for field in SettingsForm.base_fields}
    form = SettingsForm(posted(request), initial=saved)
    is_stale = form.is_valid() and form.cleaned_data["revision"] != workspace.revision
    if form.is_valid():
        with refusals_in(form):
            lifecycle.update_workspace(request.user, workspace, **form.cleaned_data)
            return go(request, "workspace_settings", workspace.code, message="Saved the settings.")
    if is_stale:
        # The page now shows both versions, so a second save may overwrite the other one.
        form.data = {**request.POST.dict(), "revision": workspace.revision}
    return show(request, "workspaces/settings.html", {"form": form, "is_stale": is_stale}, partial="form")


SETTINGS.append(
    Link("General", "workspace_settings", "cog-6-tooth", 10, covers=("workspace_settings",), action=Action.ADMINISTER)
)

urlpatterns = [
    path("workspaces/new/", create_workspace, name="workspace_create"),
    path("w/<slug:code>/settings/", change_settings, name="workspace_settings"),
]
