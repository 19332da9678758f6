"""Creating and changing a view."""

from hashlib import sha256
from typing import Any

from django import forms
from django.http import HttpResponse
from pydantic import ValidationError

from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import save_dataset, spec_of
from workspaces.datasets.following import change_dataset, settle_columns
from workspaces.datasets.losses import DataLoss
from workspaces.datasets.tables import StaleDataset
from workspaces.models import Dataset
from workspaces.spec import DatasetSpec
from workspaces.web.access import Request
from workspaces.web.datasets.effects import unseen_effects
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.diff import difference
from workspaces.web.forms import CodeField
from workspaces.web.responses import go, posted, refusals_in, show

CONFLICT = 409


class ViewForm(forms.Form):
    code = forms.CharField(max_length=63, help_text="The view's name: lower-case letters, digits and underscores.")
    view = CodeField(
        label="Query", help_text="One select on this workspace's datasets. It runs each time that the view is read."
    )
    revision = forms.IntegerField(widget=forms.HiddenInput)
    confirmed = forms.CharField(required=False)

    @property
    def fingerprint(self) -> str:
        """A confirmation of losses is valid only for the query for which they were shown."""
        return sha256(self.cleaned_data["view"].encode()).hexdigest()

    def spec(self, dataset: Dataset) -> DatasetSpec | None:
        if not self.is_valid():
            return None
        stored = spec_of(dataset) if dataset.pk else None
        try:
            given = settle_columns({key: self.cleaned_data[key] for key in ("code", "view")}, stored)
            return DatasetSpec.model_validate((stored.document() if stored else {}) | given)
        except ValidationError as error:
            first = error.errors()[0]
            self.add_error("code" if "code" in first["loc"] else "view", first["msg"].removeprefix("Value error, "))
            return None


def edit_view(request: Request, dataset: Dataset) -> HttpResponse:
    initial = {"code": dataset.code, "view": dataset.view, "revision": dataset.revision}
    form, diff, losses = ViewForm(posted(request), initial=initial), None, None
    effects: dict[str, Any] = {}
    form.fields["code"].disabled = bool(dataset.pk)
    if spec := form.spec(dataset):
        with refusals_in(form, "view"):
            try:
                is_confirmed = form.cleaned_data["confirmed"] == form.fingerprint
                if not (effects := unseen_effects(request, dataset, form, spec, {})):
                    return _save(request, dataset, spec, form.cleaned_data["revision"], is_confirmed)
            except DataLoss as loss:
                losses = loss.losses
            except StaleDataset:
                if dataset.pk:
                    dataset.refresh_from_db()
                    form.data = {"view": spec.view, "revision": dataset.revision}
                    diff = difference(dataset.view, spec.view)
                else:
                    form.add_error("code", f"There is a dataset {spec.code} already. Choose another code.")
    context = {"form": form, "dataset": dataset, "diff": diff, "losses": losses, **effects}
    status = CONFLICT if diff or losses or effects else None
    return show(request, "datasets/edit_view.html", context, partial="form", status=status)


def _save(request: Request, dataset: Dataset, spec: DatasetSpec, revision: int, is_confirmed: bool) -> HttpResponse:
    place = request.workspace, dataset.environment

    def save(change: Change) -> list[str]:
        return save_dataset(change, request.user, *place, spec, is_confirmed, revision=revision)

    lines = change_dataset(request.user, *place, spec, save, is_confirmed, short_wait())
    saved = request.workspace.datasets.get(environment=dataset.environment, code=spec.code)
    return go(request, "dataset_detail", saved.pk, message=" ".join(lines) or "Nothing had changed.")
