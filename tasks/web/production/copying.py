"""The dialog that copies production's rows to development."""

from typing import Any

from django import forms
from django.http import HttpResponse

from tasks.production.copying import copy_to_development, copyable
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.utilities.phrases import counted
from workspaces.web.access import Request, needs
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.responses import ask, go, posted, refusals_in, show

TITLE = "Copy production's rows"


class CopyForm(forms.Form):
    datasets = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple)

    def __init__(self, data: Any, codes: list[str]) -> None:
        super().__init__(data)
        self.fields["datasets"].choices = zip(codes, codes, strict=True)  # type: ignore[attr-defined]


@needs(Action.EDIT, Workspace)
def copy_production(request: Request, workspace: Workspace) -> HttpResponse:
    codes = copyable(workspace)
    if not codes:
        text = "No dataset is in both environments yet. Production gets one when a DTP that uses it is published."
        return show(request, "components/notice_dialog.html", {"title": TITLE, "text": text})
    form = CopyForm(posted(request), codes)
    if form.is_valid():
        with refusals_in(form):
            counts = copy_to_development(request.user, workspace, form.cleaned_data["datasets"], short_wait())
            message = f"Copied {counted(sum(counts.values()), 'row')} to development."
            return go(request, "dataset_list", workspace.code, message=message)
    text = (
        "This replaces the rows of these datasets and their reporting copies in development. Production is unchanged."
    )
    return ask(request, form, TITLE, "Replace development's rows", text=text, danger=True)
