"""The dialogs that rename a dataset, a column, a DTP or a connection. Each shows the changes first."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from tasks.models import Activity, Dtp
from tasks.renaming import renames
from tasks.renaming.plan import Plan
from workspaces.errors import Refusal
from workspaces.models import Connection, Dataset
from workspaces.permissions import Action
from workspaces.web.access import Request, needs, system_administrator
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.diff import difference
from workspaces.web.responses import go, posted, refusals_in, show

MAX_SHOWN = 200
QUICK_ACTIVITIES = 100
"""A review may have to parse every query of the workspace. More activities would delay the dialog."""


class RenameForm(forms.Form):
    new = forms.CharField(label="New name", max_length=64, widget=forms.TextInput({"autofocus": True}))


class ColumnForm(RenameForm):
    column = forms.ChoiceField()
    field_order = ["column", "new"]

    def __init__(self, data: Any, dataset: Dataset) -> None:
        super().__init__(data)
        self.fields["column"].choices = [(name, name) for name in dataset.columns]  # type: ignore[attr-defined]


def dialog(
    request: Request,
    form: RenameForm,
    title: str,
    review: Callable[[], Plan],
    rename: Callable[[str], Plan],
    *next_page: Any,
) -> HttpResponse:
    """Rename only if the user has just seen the very changes that it makes."""
    context: dict[str, Any] = {"form": form, "title": title}
    if form.is_valid():
        with refusals_in(form):
            plan = review()
            if request.POST.get("reviewed") == plan.fingerprint:
                return go(request, *next_page, message=rename(plan.fingerprint).done)
            edits = [(place, difference(before, after)) for place, before, after in plan.edits[:MAX_SHOWN]]
            context |= {"plan": plan, "edits": edits, "hidden": len(plan.edits) - len(edits)}
    return show(request, "tasks/rename.html", context)


def must_wait(request: Request) -> bool:
    """Return whether the dialog should answer first, and then ask for its review."""
    is_first = bool(request.htmx) and not request.POST.keys() & {"is_shown", "reviewed"}
    return is_first and Activity.objects.filter(dtp__workspace=request.workspace).count() > QUICK_ACTIVITIES


def in_workspace(
    request: Request, form: RenameForm, title: str, kind: renames.Kind, old: str, *next_page: Any
) -> HttpResponse:
    def wanted() -> renames.Rename:
        column = f".{form.cleaned_data['column']}" if kind == "column" else ""
        return renames.Rename(kind, old + column, form.cleaned_data["new"])

    if form.is_valid() and must_wait(request):
        return show(request, "tasks/rename.html", {"form": form, "title": title, "is_pending": True})
    return dialog(
        request,
        form,
        title,
        lambda: renames.review(request.user, request.workspace, wanted()),
        lambda seen: renames.rename(request.user, request.workspace, wanted(), seen, short_wait()),
        *next_page,
    )


@needs(Action.EDIT, Dataset)
def rename_dataset(request: Request, dataset: Dataset) -> HttpResponse:
    if request.method == "POST" and dataset.environment != request.workspace.editing_environment:
        raise Refusal("Production follows development. Rename it there, and publish a DTP that uses it.")
    next_page = "dataset_columns", dataset.pk
    if "column" in request.GET:
        form = ColumnForm(posted(request), dataset)
        return in_workspace(request, form, f"Rename a column of {dataset}", "column", dataset.code, *next_page)
    return in_workspace(request, RenameForm(posted(request)), f"Rename {dataset}", "dataset", dataset.code, *next_page)


@needs(Action.EDIT, Dtp)
def rename_dtp(request: Request, dtp: Dtp) -> HttpResponse:
    return in_workspace(request, RenameForm(posted(request)), f"Rename {dtp}", "dtp", dtp.code, "dtp_detail", dtp.pk)


@system_administrator
def rename_connection(request: Request, pk: int) -> HttpResponse:
    old, form = get_object_or_404(Connection, pk=pk).name, RenameForm(posted(request))
    return dialog(
        request,
        form,
        f"Rename {old}",
        lambda: renames.review_connection(request.user, old, form.cleaned_data["new"]),
        lambda seen: renames.rename_connection(request.user, old, form.cleaned_data["new"], seen),
        "connection_list",
    )


urlpatterns = [
    path("datasets/<int:pk>/rename/", rename_dataset, name="dataset_rename"),
    path("dtps/<int:pk>/rename/", rename_dtp, name="dtp_rename"),
    path("system/connections/<int:pk>/rename/", rename_connection, name="connection_rename"),
]
