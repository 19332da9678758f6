"""The pages on which system administrators manage connections to external databases."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from workspaces.errors import Refusal
from workspaces.models import Connection, Workspace
from workspaces.sources.connections import delete_connection, save_connection, try_connection
from workspaces.web.access import Request, system_administrator
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show


class ConnectionForm(forms.ModelForm):  # type: ignore[type-arg]
    port = forms.IntegerField(min_value=1, max_value=65535, initial=5432)
    new_password = forms.CharField(
        label="Password",
        required=False,
        strip=False,
        max_length=1000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted and never shown again. Leave it empty to keep the stored one.",
    )
    workspaces = forms.ModelMultipleChoiceField(
        Workspace.objects.order_by("code"),
        label="Workspaces that may use it",
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "many"}),
        help_text="Their editors can read all that this database user can, so grant it only what they need.",
    )

    class Meta:
        model = Connection
        fields = ["name", "host", "port", "database", "user", "sslmode", "ca_certificate", "workspaces", "revision"]
        widgets = {"revision": forms.HiddenInput, "ca_certificate": forms.Textarea({"rows": 3, "spellcheck": "false"})}
        help_texts = {
            "name": "The name that loadings use.",
            "ca_certificate": "For a verified certificate: the authority that signed the server's, in PEM format. "
            "Leave it empty to trust the system's authorities.",
        }


@system_administrator
def list_connections(request: Request) -> HttpResponse:
    page = page_of(request, Connection.objects.prefetch_related("workspaces").order_by("name"))
    return show(request, "files/connections.html", {"page": page})


@system_administrator
def edit_connection(request: Request, pk: int | None = None) -> HttpResponse:
    form = ConnectionForm(posted(request), instance=get_object_or_404(Connection, pk=pk) if pk else None)
    if form.is_valid():
        with refusals_in(form):
            chosen = form.cleaned_data
            save_connection(request.user, form.instance, chosen["new_password"] or None, chosen["workspaces"])
            return go(request, "connection_list", message=f"Saved {form.instance}.")
    return show(
        request,
        "files/connection.html",
        {"form": form, "title": "Edit connection" if pk else "New connection", "submit": "Save"},
    )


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
            text="Loadings that use it will fail.",
            danger=True,
        )
    delete_connection(request.user, connection)
    return go(request, "connection_list", message=f"Deleted {connection}.")
