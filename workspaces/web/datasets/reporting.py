"""The reporting layer: what was published when, its rows, and the BI login."""

from django.http import HttpResponse
from django.views.decorators.cache import never_cache

from workspaces.datasets.parts import parts_of_datasets, published_codes
from workspaces.datasets.reporting import bi_address, renew_bi_login
from workspaces.models import Dataset, Workspace
from workspaces.permissions import Action
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.connections import connect_as_owner
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import rows_of
from workspaces.web.datasets.viewing import show_tab, site_of
from workspaces.web.responses import ask, page_of, show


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
    rows = rows_of(request, site, layers(site.schema, site.reporting_schema, dataset)[1])
    with connect_as_owner() as owner:
        parts = parts_of_datasets(owner, site, [dataset])
    return show_tab(request, dataset, "reporting", {"parts": parts, **rows}, "results")


@needs(Action.ADMINISTER, Workspace)
@never_cache
def renew_login(request: Request, workspace: Workspace) -> HttpResponse:
    if request.method != "POST":
        text = "The password is shown once. Any earlier one stops working, and connections that use it are ended."
        return ask(request, None, "New BI password", "Make a password", text=text)
    password = renew_bi_login(request.user, workspace, request.environment)
    return show(request, "datasets/password.html", {"password": password, "address": bi_address(site_of(request))})
