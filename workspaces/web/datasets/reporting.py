"""The reporting layer: what was published when, its rows, and the BI login."""

from django.db.models import Prefetch
from django.http import HttpResponse
from django.views.decorators.cache import never_cache

from workspaces.datasets.reporting import bi_address, renew_bi_login
from workspaces.models import Dataset, Part, Workspace
from workspaces.permissions import Action
from workspaces.warehouse.catalog import layers
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import rows_of
from workspaces.web.datasets.viewing import show_tab, site_of
from workspaces.web.responses import ask, page_of, show


def parts_of(dataset: Dataset) -> list[Part]:
    """Return all parts of the dataset, including those that have never been written."""
    known = {part.typology: part for part in dataset.parts.all()}
    return [known.get(typology) or Part(dataset=dataset, typology=typology) for typology in dataset.typologies or [""]]


@needs(Action.VIEW, Workspace)
def list_parts(request: Request, workspace: Workspace) -> HttpResponse:
    published = Part.objects.filter(published_at__isnull=False)
    datasets = workspace.datasets.filter(environment=request.environment, pk__in=published.values("dataset"))
    page = page_of(request, datasets.order_by("code").prefetch_related(Prefetch("parts", published)))
    parts = [part for dataset in page for part in parts_of(dataset)]
    return show(request, "datasets/layer.html", {"page": page, "parts": parts, "address": bi_address(site_of(request))})


@needs(Action.VIEW, Dataset)
def show_published(request: Request, dataset: Dataset) -> HttpResponse:
    site = site_of(request)
    rows = rows_of(request, site, layers(site.schema, site.reporting_schema, dataset)[1])
    return show_tab(request, dataset, "reporting", {"parts": parts_of(dataset), **rows}, "results")


@needs(Action.ADMINISTER, Workspace)
@never_cache
def renew_login(request: Request, workspace: Workspace) -> HttpResponse:
    if request.method != "POST":
        text = "The password is shown once. Any earlier one stops working, and connections that use it are ended."
        return ask(request, None, "New BI password", "Make a password", text=text)
    password = renew_bi_login(request.user, workspace, request.environment)
    return show(request, "datasets/password.html", {"password": password, "address": bi_address(site_of(request))})
