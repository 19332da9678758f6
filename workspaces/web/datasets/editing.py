"""Creating, changing and deleting a dataset."""

from typing import Any

from django import forms
from django.http import HttpResponse

from workspaces.datasets.changes import Change, changing
from workspaces.datasets.column_renames import save_with_renames
from workspaces.datasets.definitions import delete_dataset, require_editor, spec_of
from workspaces.datasets.following import change_dataset
from workspaces.datasets.history.keeping import UNDO_DAYS
from workspaces.datasets.losses import DataLoss
from workspaces.datasets.tables import StaleDataset
from workspaces.datasets.uses import typology_chosen
from workspaces.errors import Refusal
from workspaces.models import Dataset, Workspace
from workspaces.permissions import Action
from workspaces.spec import COLUMN_TYPES, DatasetSpec
from workspaces.web.access import Request, needs
from workspaces.web.datasets.effects import unseen_effects
from workspaces.web.datasets.form import FILE_OPTIONS, ColumnRow, DatasetForm
from workspaces.web.datasets.view_form import edit_view
from workspaces.web.datasets.viewing import url_in
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.datasets.writers import WriterChoices
from workspaces.web.diff import difference
from workspaces.web.responses import ask, go, posted, refusals_in, show

CONFLICT = 409


@needs(Action.EDIT, Workspace)
def create_dataset(request: Request, workspace: Workspace) -> HttpResponse:
    return _edit(request, Dataset(workspace=workspace, environment=workspace.editing_environment, revision=0))


@needs(Action.EDIT, Dataset)
def edit_dataset(request: Request, dataset: Dataset) -> HttpResponse:
    if dataset.environment != request.workspace.editing_environment:
        raise Refusal("Production's datasets change by publishing. Edit this one in development.")
    return _edit(request, dataset)


def _edit(request: Request, dataset: Dataset) -> HttpResponse:
    if request.GET.get("kind", "view" if dataset.view else "table") == "view":
        return edit_view(request, dataset)
    form = DatasetForm(posted(request), dataset, request.GET.get("index", ""))
    obstacle: dict[str, Any] = {}
    if form.is_valid():
        writers = WriterChoices(request.workspace, form.spec, request.POST)
        with refusals_in(form):
            try:
                obstacle = unseen_effects(request, dataset, form, form.spec, form.renames)
                if writers.is_complete and not obstacle:
                    return _save(request, dataset, form, writers)
            except DataLoss as loss:
                obstacle = {"losses": loss.losses}
            except StaleDataset:
                obstacle = _conflict(dataset, form)
        obstacle |= {"writers": writers} if writers.writers else {}
    context = {"form": form, "dataset": dataset, "types": COLUMN_TYPES, "blank": ColumnRow(""), **obstacle}
    return show(request, "datasets/edit.html", context, partial="form", status=CONFLICT if obstacle else None)


def _save(request: Request, dataset: Dataset, form: DatasetForm, writers: WriterChoices) -> HttpResponse:
    place, spec = (request.workspace, dataset.environment), form.spec
    is_confirmed = form.cleaned_data["confirmed"] == form.fingerprint

    def save(change: Change) -> list[str]:
        revision = form.cleaned_data["revision"]
        lines = save_with_renames(change, request.user, dataset, spec, is_confirmed, form.renames, revision)
        for use, typology in writers.chosen.items():
            typology_chosen.send(Dataset, actor=request.user, activity_id=use.activity_id, typology=typology)
        return lines

    lines = change_dataset(request.user, *place, spec.code if form.renames else spec, save, is_confirmed, short_wait())
    saved = request.workspace.datasets.get(environment=dataset.environment, code=spec.code)
    return go(request, "dataset_columns", saved.pk, message=" ".join(lines[-5:]) or "Nothing had changed.")


def _conflict(dataset: Dataset, form: DatasetForm) -> dict[str, Any]:
    if not dataset.pk:
        form.add_error("code", f"There is a dataset {form.spec.code} already. Choose another code.")
        return {}
    dataset.refresh_from_db()
    texts = {name: form.cleaned_data[name] for name in ("typologies", "history", "indexes", "partition_by")}
    texts |= {name: form.cleaned_data[name] for name in ("columns_from_query", "seed", "store", "path", *FILE_OPTIONS)}
    form.data = {**form.data, "revision": dataset.revision, **texts}
    return {"is_stale": True, "diff": difference(_as_text(spec_of(dataset)), _as_text(form.spec))}


def _as_text(spec: DatasetSpec) -> str:
    lines = [f"{name}: {kind}" for name, kind in spec.columns.items()]
    lines += [f"Index: {', '.join(index)}" for index in spec.indexes]
    lines += [f"Partition by: {spec.partition_by}"] if spec.partition_by else []
    lines += [f"Files: {spec.files.path} in {spec.files.connection}"] if spec.files else []
    return "\n".join([*lines, f"Key: {', '.join(spec.key)}", f"Typologies: {', '.join(spec.typologies)}"])


class DeleteForm(forms.Form):
    with_rows = forms.BooleanField(required=False, label="Delete its rows and its reporting copy")


@needs(Action.EDIT, Dataset)
def remove_dataset(request: Request, dataset: Dataset) -> HttpResponse:
    form, workspace = DeleteForm(posted(request)), request.workspace
    require_editor(request.user, workspace, dataset.environment)
    if dataset.view:
        del form.fields["with_rows"]
    if form.is_valid():
        with refusals_in(form):
            try:
                with changing(
                    workspace, dataset.environment, [dataset.code], f"deleting {dataset}", short_wait()
                ) as change:
                    delete_dataset(change, request.user, dataset, form.cleaned_data.get("with_rows", False))
                return go(request, url_in(request, "dataset_list", workspace.code), message=f"Deleted {dataset}.")
            except DataLoss as loss:
                form.add_error("with_rows", f"{loss.losses[0]} Tick this to continue.")
    text = f"For {UNDO_DAYS} days, it can be restored under Datasets › Storage."
    text = "The datasets that it reads stay as they are." if dataset.view else text
    return ask(request, form, f"Delete the dataset {dataset}?", "Delete", text=text, danger=True)
