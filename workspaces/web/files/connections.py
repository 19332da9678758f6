"""The pages on which system administrators manage connections."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from workspaces.errors import Refusal
from workspaces.models import Connection, Workspace
from workspaces.sources.connections import configure, delete_connection, save_connection, try_connection
from workspaces.sources.connectors.base import Connector, InvalidSetting, Setting
from workspaces.sources.connectors.registry import CONNECTORS, connector_of
from workspaces.web.access import Request, system_administrator
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show

FIELDS_IN_A_ROW = 2


def field_for(setting: Setting) -> forms.Field:
    common: dict[str, Any] = {"label": setting.label, "help_text": setting.help, "required": setting.required}
    if setting.choices:
        return forms.ChoiceField(choices=list(setting.choices.items()), **common)
    widget = forms.Textarea({"rows": 3, "spellcheck": "false"}) if setting.is_long else None
    return forms.CharField(widget=forms.NumberInput if setting.numbers else widget, **common)


class ConnectionForm(forms.Form):
    name = forms.SlugField(max_length=63, help_text="The name that activities and datasets use.")
    revision = forms.IntegerField(widget=forms.HiddenInput, min_value=1, max_value=2**31 - 1)
    workspaces = forms.ModelMultipleChoiceField(
        Workspace.objects.order_by("code"),
        label="Workspaces that may use it",
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "many"}),
    )

    def __init__(self, data: Any, connector: Connector) -> None:
        connection, self.connector = connector.connection, connector
        initial: dict[str, Any] = {name: connector[name] for name in connector.settings}
        initial |= {"name": connection.name, "revision": connection.revision}
        super().__init__(data, initial=initial | {"workspaces": connection.workspaces.all() if connection.pk else []})
        if connection.pk:
            self.fields["name"].disabled = True
            self.fields["name"].help_text = "To change it, choose Rename in the list of connections."
        self.fields |= {name: field_for(setting) for name, setting in connector.settings.items()}
        self.fields["workspaces"].help_text = connector.reach
        if connector.password_label:
            self.fields["new_password"] = forms.CharField(
                label=connector.password_label,
                required=False,
                strip=False,
                widget=forms.PasswordInput({"autocomplete": "new-password"}),
                help_text="It is stored encrypted and never shown again."
                + " Leave it empty to keep the stored one." * bool(connection.pk),
            )

    def rows(self) -> list[list[forms.BoundField]]:
        settings = self.connector.settings
        short = ["name", *(name for name in settings if name != "user" and not settings[name].is_long)]
        rows = [short[start : start + FIELDS_IN_A_ROW] for start in range(0, len(short), FIELDS_IN_A_ROW)]
        rows += [["user", "new_password"], *([name] for name in settings if settings[name].is_long), ["workspaces"]]
        return [fields for row in rows if (fields := [self[name] for name in row if name in self.fields])]

    def save(self, request: Request) -> None:
        connection, chosen = self.connector.connection, self.cleaned_data
        connection.name, connection.revision = chosen["name"], chosen["revision"]
        try:
            configure(connection, connection.scheme, {name: chosen[name] for name in self.connector.settings})
            save_connection(request.user, connection, chosen.get("new_password") or None, chosen["workspaces"])
        except InvalidSetting as invalid:
            self.add_error(invalid.name if invalid.name in self.fields else None, str(invalid))


@system_administrator
def list_connections(request: Request) -> HttpResponse:
    page = page_of(request, Connection.objects.prefetch_related("workspaces").order_by("name"))
    context = {"page": page, "connectors": map(connector_of, page), "types": [(c.scheme, c.label) for c in CONNECTORS]}
    return show(request, "files/connections.html", context)


@system_administrator
def edit_connection(request: Request, pk: int | None = None) -> HttpResponse:
    new = Connection(scheme=request.GET.get("type", CONNECTORS[0].scheme), port=None)
    connector = connector_of(get_object_or_404(Connection, pk=pk) if pk else new)
    form = ConnectionForm(posted(request), connector)
    if form.is_valid():
        with refusals_in(form):
            form.save(request)
        if not form.errors:
            return go(request, "connection_list", message=f"Saved {connector.connection}.")
    title = f"{'Edit the' if pk else 'New'} connection to {connector.label}"
    return show(request, "files/connection.html", {"form": form, "title": title, "submit": "Save"})


@system_administrator
@require_POST
def check_connection(request: Request, pk: int) -> HttpResponse:
    try:
        result = {"text": try_connection(request.user, get_object_or_404(Connection, pk=pk)), "tone": "success"}
    except Refusal as refusal:
        result = {"text": str(refusal), "tone": "error"}
    return show(request, "files/connections.html#result", {"result": result})


@system_administrator
def remove_connection(request: Request, pk: int) -> HttpResponse:
    connection = get_object_or_404(Connection, pk=pk)
    if request.method != "POST":
        return ask(
            request,
            None,
            f"Delete the connection {connection}?",
            "Delete",
            text="Activities and file datasets that use it will fail.",
            danger=True,
        )
    delete_connection(request.user, connection)
    return go(request, "connection_list", message=f"Deleted {connection}.")
