"""The pages that list the locks, close rows and reopen them."""

from typing import Any

from django import forms
from django.db.models import F
from django.http import HttpResponse
from django.urls import path

from workspaces.datasets import row_locks
from workspaces.models import RowLock, Workspace
from workspaces.permissions import Action
from workspaces.utilities.phrases import listed
from workspaces.web.access import Request, needs
from workspaces.web.datasets.viewing import url_in
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=row_locks.MAX_TEXT, help_text="It is kept with the lock and in the audit log.")


class LockForm(ReasonForm):
    name = forms.CharField(max_length=row_locks.MAX_NAME, help_text="A refused change shows this name.")
    where = forms.CharField(
        label="Rows",
        widget=forms.Textarea({"rows": 3, "placeholder": "period=2026-11"}),
        help_text="One column=value on each line. In a date column, 2026-11 is the whole month. "
        "Repeat a column to close several of its values.",
    )
    datasets = forms.CharField(
        required=False, help_text="Codes, separated by commas. Leave it empty for all that have those columns."
    )
    field_order = ["name", "where", "datasets"]

    def clean_where(self) -> dict[str, list[str]] | None:
        with refusals_in(self, "where"):
            return row_locks.parse_conditions(filter(str.strip, self.cleaned_data["where"].splitlines()))
        return None

    def clean_datasets(self) -> list[str]:
        return str(self.cleaned_data["datasets"]).replace(",", " ").split()


@needs(Action.VIEW, Workspace)
def list_locks(request: Request, workspace: Workspace) -> HttpResponse:
    locks = workspace.row_locks.filter(environment=request.environment).select_related("closed_by", "reopened_by")
    page = page_of(request, locks.order_by(F("reopened_at").desc(nulls_first=True), "-pk"))
    tables = row_locks.tables_of(workspace, request.environment)
    rows = [(lock, listed(row_locks.covered_by(lock, tables), 8)) for lock in page]
    return show(request, "datasets/locks.html", {"page": page, "rows": rows})


@needs(Action.ADMINISTER, Workspace)
def create_lock(request: Request, workspace: Workspace) -> HttpResponse:
    return ask_to_close(request, {})


@needs(Action.ADMINISTER, RowLock)
def close_again(request: Request, lock: RowLock) -> HttpResponse:
    where = "\n".join(f"{column}={value}" for column, values in lock.where.items() for value in values)
    return ask_to_close(request, {"name": lock.name, "where": where, "datasets": ", ".join(lock.datasets)})


def ask_to_close(request: Request, initial: dict[str, Any]) -> HttpResponse:
    form, workspace = LockForm(posted(request), initial=initial), request.workspace
    if form.is_valid():
        with refusals_in(form):
            _, lines = row_locks.lock_rows(
                request.user, workspace, request.environment, on_wait=short_wait(), **form.cleaned_data
            )
            return go(request, url_in(request, "dataset_locks", workspace.code), message=" ".join(lines[:5]))
    place = f" in {request.environment.label.lower()}" if workspace.is_dev_prod else ""
    return ask(request, form, f"Close rows{place}", "Close rows")


@needs(Action.ADMINISTER, RowLock)
def reopen(request: Request, lock: RowLock) -> HttpResponse:
    form = ReasonForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            report = row_locks.unlock_rows(request.user, lock, form.cleaned_data["reason"], short_wait())
            return go(request, url_in(request, "dataset_locks", request.workspace.code), message=report)
    text = f"The rows with {lock.condition} can then be changed, unless another lock closes them."
    return ask(request, form, f"Reopen {lock}?", "Reopen", text=text, danger=True)


urlpatterns = [
    path("w/<slug:code>/locks/", list_locks, name="dataset_locks"),
    path("w/<slug:code>/locks/new/", create_lock, name="dataset_lock_create"),
    path("locks/<int:pk>/reopen/", reopen, name="dataset_lock_reopen"),
    path("locks/<int:pk>/again/", close_again, name="dataset_lock_again"),
]
