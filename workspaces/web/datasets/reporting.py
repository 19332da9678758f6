"""The reporting layer: what was published when, its rows, withdrawing them, and the BI login."""

from django import forms
from django.http import HttpResponse
from django.views.decorators.cache import never_cache

from workspaces.datasets.definitions import require_editor
from workspaces.datasets.parts import parts_of_datasets, published_codes
from workspaces.datasets.reporting import bi_address, renew_bi_login
from workspaces.datasets.withdrawing import published_rows, rows_in_words, withdraw
from workspaces.models import Dataset, Workspace
from workspaces.permissions import Action, action_to_change, may
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.connections import connect_as_owner
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import rows_of, selection_of
from workspaces.web.datasets.viewing import show_tab, site_of
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show


class WithdrawalForm(forms.Form):
    typology = forms.CharField(required=False, widget=forms.Select)
    comment = forms.CharField(required=False, max_length=1000, help_text="Optional. It is shown in the history.")


@needs(Action.VIEW, Workspace)
def list_parts(request: Request, workspace: Workspace) -> HttpResponse:
    site = site_of(request)
    with connect_as_owner() as owner:
        datasets = workspace.datasets.filter(environment=request.environment, code__in=published_codes(owner, site))
        page = page_of(request, datasets.order_by("code"))
        parts = parts_of_datasets(owner, site, list(page))
    return show(request, "datasets/layer.html", {"page": page, "parts": parts, "address": bi_address(site)})


@needs(Action.VIEW, Dataset)
def show_published(request: Request, dataset: Dataset) -> HttpResponse:
    site = site_of(request)
    rows = rows_of(request, site, layers(site.schema, site.reporting_schema, dataset)[1], dataset)
    with connect_as_owner() as owner:
        parts = parts_of_datasets(owner, site, [dataset])
    may_withdraw = may(request.user, action_to_change(request.workspace, request.environment), request.workspace)
    return show_tab(request, dataset, "reporting", {"parts": parts, "may_withdraw": may_withdraw, **rows}, "results")


@needs(Action.EDIT, Dataset)
def withdraw_rows(request: Request, dataset: Dataset) -> HttpResponse:
    """Withdraw the rows that pass the grid's filter, on all of its pages."""
    require_editor(request.user, request.workspace, request.environment)
    form, selection = WithdrawalForm(posted(request)), selection_of(request)
    if form.is_valid():
        with refusals_in(form):
            line = withdraw(request.user, dataset, selection, **form.cleaned_data, on_wait=short_wait())
            return go(request, "dataset_reporting", dataset.pk, message=line)
    counts = published_rows(dataset, selection)
    if dataset.typologies:
        parts = [(each, f"Only {each} ({count:,})") for each, count in counts.items()]
        form.fields["typology"].widget.choices = [("", "All"), *parts]
    else:
        del form.fields["typology"]
    text = (
        f"BI tools will no longer see {'the' if selection.is_filtered else 'any of the'} "
        f"{rows_in_words(sum(counts.values()), selection)}. The dataset keeps its rows, so a run can publish them "
        "again. You can undo this under History."
    )
    hint = "" if selection.is_filtered else " To withdraw only some, filter the rows first."
    return ask(request, form, f"Withdraw rows of {dataset}?", "Withdraw", text=text + hint, danger=True)


@needs(Action.ADMINISTER, Workspace)
@never_cache
def renew_login(request: Request, workspace: Workspace) -> HttpResponse:
    if request.method != "POST":
        text = "The password is shown once. Any earlier one stops working, and connections that use it are ended."
        return ask(request, None, "New BI password", "Make a password", text=text)
    password = renew_bi_login(request.user, workspace, request.environment)
    return show(request, "datasets/password.html", {"password": password, "address": bi_address(site_of(request))})
