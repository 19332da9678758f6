"""Describing a dataset and its columns. One page serves tables, views and datasets whose columns follow a query."""

from typing import Any

from django import forms
from django.http import HttpResponse, QueryDict

from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import save_dataset, spec_of
from workspaces.datasets.tables import StaleDataset
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.spec import MAX_DESCRIPTION_LENGTH, DatasetSpec, check_text
from workspaces.web.access import Request, needs
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.diff import difference
from workspaces.web.responses import go, posted, refusals_in, show

CONFLICT = 409


class DescriptionField(forms.CharField):
    def __init__(self, label: str, initial: str, rows: int) -> None:
        widget = forms.Textarea({"rows": rows})
        super().__init__(label=label, initial=initial, widget=widget, required=False, max_length=MAX_DESCRIPTION_LENGTH)

    def to_python(self, value: Any) -> str:
        try:
            return check_text(super().to_python(value) or "")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class DescriptionsForm(forms.Form):
    revision = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, dataset: Dataset) -> None:
        super().__init__(data, initial={"revision": dataset.revision})
        self.dataset, stored = dataset, dataset.column_descriptions
        self.fields["description"] = DescriptionField("The dataset", dataset.description, rows=3)
        for name in dataset.columns:
            self.fields[_field_of(name)] = DescriptionField(name, stored.get(name, ""), rows=1)

    def column_fields(self) -> list[forms.BoundField]:
        return [self[_field_of(name)] for name in self.dataset.columns]

    def spec(self) -> DatasetSpec:
        dataset = self.dataset
        columns = {
            name: dataset.column_properties.get(name, {})
            | {"type": kind}
            # A column that was added after the page was opened has no field there, and keeps its description.
            | ({"description": self.cleaned_data[_field_of(name)]} if _field_of(name) in self.data else {})
            for name, kind in dataset.columns.items()
        }
        changed = {"description": self.cleaned_data["description"], "columns": columns}
        return DatasetSpec.model_validate(spec_of(dataset).document() | changed)


def _field_of(column: str) -> str:
    return f"column-{column.encode().hex()}"


@needs(Action.EDIT, Dataset)
def describe_dataset(request: Request, dataset: Dataset) -> HttpResponse:
    if dataset.environment != request.workspace.editing_environment:
        raise Refusal("Production's descriptions change by publishing. Edit them in development.")
    form, diff, place = DescriptionsForm(posted(request), dataset), None, (request.workspace, dataset.environment)
    if form.is_valid():
        spec = form.spec()
        with refusals_in(form):
            try:
                with changing(*place, [spec], f"describing {dataset}", short_wait()) as change:
                    lines = save_dataset(change, request.user, *place, spec, revision=form.cleaned_data["revision"])
                message = "Saved the descriptions." if lines else "Nothing had changed."
                return go(request, "dataset_columns", dataset.pk, message=message)
            except StaleDataset:
                dataset.refresh_from_db()
                form.data = request.POST.dict() | {"revision": dataset.revision}
                diff = difference(_as_text(spec_of(dataset)), _as_text(spec))
    context = {"form": form, "dataset": dataset, "diff": diff, "is_stale": diff is not None}
    return show(request, "datasets/describe.html", context, partial="form", status=None if diff is None else CONFLICT)


def _as_text(spec: DatasetSpec) -> str:
    columns = (f"{name}: {each.description}" for name, each in spec.column_properties.items() if each.description)
    return "\n".join([spec.description, *columns])
