"""The dialog that adds, changes or removes a trigger, and the rows that the Schedule tab shows for triggers."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

from django import forms
from django.http import HttpResponse

from tasks.definition.catalog import Catalog
from tasks.definition.dtps import save_dtp
from tasks.documents.errors import DefinitionError
from tasks.models import Dtp
from tasks.production.triggers.status import TriggerStatus, describe_trigger
from workspaces.errors import NotFound
from workspaces.models import Connection
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.forms import Suggestions
from workspaces.web.responses import go, posted, refusals_in, show

KINDS = {
    "dataset": "A dataset changes",
    "upload": "An upload gets a new version",
    "dtp": "Another DTP succeeds",
    "files": "Files have arrived in a store",
}
SHOWN_FOR = {
    "dataset": "dataset",
    "typology": "dataset",
    "upload": "upload",
    "dtp": "dtp",
    "connection": "files",
    "paths": "files",
}


class TriggerForm(forms.Form):
    kind = forms.ChoiceField(label="Start when", choices=KINDS.items(), widget=forms.Select({"class": "variant"}))
    dataset = forms.ChoiceField(required=False, help_text="By a run, a load, an edit or an undo.")
    typology = forms.CharField(required=False, help_text="Optional. By default, every typology counts.")
    upload = forms.CharField(required=False, help_text="It need not exist yet.")
    dtp = forms.ChoiceField(label="DTP", required=False, help_text="This DTP then runs for the same business date.")
    connection = forms.ChoiceField(label="Store", required=False)
    paths = forms.CharField(
        label="Patterns",
        required=False,
        widget=forms.Textarea({"rows": 4, "class": "mono", "placeholder": "in/de_*.csv\nin/us_*.csv"}),
        help_text="One on each line. It starts once each has a new file. Date expressions such as ${yyyy-MM} work.",
    )

    def __init__(self, data: Any, dtp: Dtp, saved: Mapping[str, Any]) -> None:
        files, kind = saved.get("files", {}), next((kind for kind in KINDS if kind in saved), None)
        super().__init__(data, initial={**saved, **files, "kind": kind, "paths": "\n".join(files.get("paths", ()))})
        workspace, catalog = dtp.workspace, Catalog(dtp.workspace)
        stores = workspace.connections.filter(kind=Connection.Kind.STORE)
        offered = {
            "dataset": [*sorted(catalog.datasets), *sorted(catalog.shared)],
            "dtp": workspace.dtps.exclude(pk=dtp.pk).order_by("code").values_list("code", flat=True),
            "connection": stores.order_by("name").values_list("name", flat=True),
        }
        fields: dict[str, Any] = self.fields
        for name, choices in offered.items():
            fields[name].choices = [("", "Choose one"), *((each, each) for each in choices)]
        fields["upload"].widget = Suggestions(lambda: workspace.uploads.order_by("name").values_list("name", flat=True))
        fields["typology"].widget = Suggestions(
            lambda: sorted({each for dataset in catalog.datasets.values() for each in dataset.typologies})
        )

    def variants(self) -> list[tuple[forms.BoundField, str]]:
        return [(self[name], kind) for name, kind in SHOWN_FOR.items()]

    def clean(self) -> None:
        for name, kind in SHOWN_FOR.items():
            if kind == self.cleaned_data.get("kind") and name != "typology" and self.cleaned_data.get(name) == "":
                self.add_error(name, "This field is required.")

    def document(self) -> dict[str, Any]:
        chosen = self.cleaned_data
        if chosen["kind"] == "files":
            paths = [line.strip() for line in chosen["paths"].splitlines() if line.strip()]
            return {"files": {"connection": chosen["connection"], "paths": paths}}
        return {name: chosen[name] for name, kind in SHOWN_FOR.items() if kind == chosen["kind"] and chosen[name]}


def key_of(trigger: Mapping[str, Any]) -> str:
    """Name a trigger by its content, so that a stale page can never change another one."""
    return sha256(json.dumps(trigger).encode()).hexdigest()[:16]


@needs(Action.EDIT, Dtp)
def edit_trigger(request: Request, dtp: Dtp) -> HttpResponse:
    triggers = {key_of(each): each for each in dtp.document.get("triggers", ())}
    if (key := request.GET.get("trigger", "")) and key not in triggers:
        raise NotFound("Someone has changed or removed this trigger. Reload the page.")
    if "remove" in request.POST:
        return save_head(request, dtp, {"triggers": [each for own, each in triggers.items() if own != key]})
    form = TriggerForm(posted(request), dtp, triggers.get(key, {}))
    if form.is_valid():
        with refusals_in(form):
            return save_head(request, dtp, {"triggers": [*(triggers | {key: form.document()}).values()]})
    return show(request, "tasks/production/trigger.html", {"form": form, "is_new": not key})


def save_head(request: Request, dtp: Dtp, changes: dict[str, Any], revision: int | None = None) -> HttpResponse:
    """Save keys of the DTP's own document, and return to the Schedule tab."""
    try:
        save_dtp(request.user, dtp, dtp.document | changes, dtp.revision if revision is None else revision)
    except DefinitionError as error:
        # The page already says which DTP it is.
        error.args = (error.problem,)
        raise
    message = "Saved. Publish to change production." if dtp.workspace.is_dev_prod else "Saved."
    return go(request, "schedule_edit", dtp.pk, message=message)


def trigger_rows(shown: Sequence[Mapping[str, Any]], live: Sequence[TriggerStatus]) -> list[dict[str, Any]]:
    """Pair each trigger with its status, if production follows it."""
    statuses = {key_of(each.definition): each for each in live}
    return [
        {"key": key_of(each), "text": describe_trigger(each), "definition": each, "status": statuses.get(key_of(each))}
        for each in shown
    ]
