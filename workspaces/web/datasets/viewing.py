"""The list of datasets, and one dataset's rows, files and uses."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.db.models import Exists, OuterRef, Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from workspaces.datasets.browsing import estimate_rows
from workspaces.datasets.parts import parts_of_datasets
from workspaces.datasets.sharing import shared_with
from workspaces.datasets.uses import uses_of
from workspaces.models import Dataset, Environment, Share, User, Workspace
from workspaces.permissions import Action
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.closed_rows import locks_of, matches
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import Site
from workspaces.web.access import Request, needs
from workspaces.web.datasets.files import file_rows, files_of
from workspaces.web.datasets.grid import rows_of
from workspaces.web.excerpts import excerpt_of
from workspaces.web.navigation import Hit
from workspaces.web.responses import PAGE_SIZE, page_of, show
from workspaces.web.shell import environment_query

STATISTICS_DELAY = timedelta(seconds=15)
"""PostgreSQL counts new rows up to ten seconds late. Until then, an estimate of 0 would look like a failed run."""


def url_in(request: Request, name: str, *arguments: object) -> str:
    """Return a page's URL in the request's environment."""
    return reverse(name, args=arguments) + environment_query(request)


def site_of(request: Request) -> Site:
    return Site.of(request.workspace, request.environment)


def show_tab(request: Request, dataset: Dataset, tab: str, context: dict[str, Any], partial: str = "") -> HttpResponse:
    """Render one tab of a dataset. If `?env=` names the other environment, redirect to the same dataset there."""
    wanted = request.workspace.environment(request.GET.get("env", dataset.environment))
    if wanted != dataset.environment and request.resolver_match:
        if counterpart := request.workspace.datasets.filter(environment=wanted, code=dataset.code).first():
            return redirect(request.resolver_match.view_name, counterpart.pk)
        return redirect(f"{reverse('dataset_list', args=[request.workspace.code])}?env={wanted}")
    context = {"dataset": dataset, "tab": tab, "site": site_of(request), **context}
    return show(request, f"datasets/{tab}.html", context, partial=partial)


@needs(Action.VIEW, Workspace)
def list_datasets(request: Request, workspace: Workspace) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    datasets = workspace.datasets.filter(environment=request.environment, code__icontains=text).annotate(
        is_shared=Exists(Share.objects.filter(workspace=workspace, dataset=OuterRef("code"))),
    )
    page = page_of(request, datasets.order_by("code"))
    with connect_as_owner() as owner:
        estimates = estimate_rows(owner, [Table.declared(site_of(request).schema, dataset) for dataset in page])
        parts = parts_of_datasets(owner, site_of(request), list(page))
    changed = [
        max(filter(None, (part.changed_at for part in parts if part.dataset == each)), default=None) for each in page
    ]
    recently = timezone.now() - STATISTICS_DELAY
    counts = [None if at and at > recently and not rows else rows for rows, at in zip(estimates, changed, strict=True)]
    received = shared_with(workspace, request.environment).filter(code__icontains=text)
    shown = list(received.order_by("workspace__code", "code")[: PAGE_SIZE + 1])
    context = {"page": page, "rows": list(zip(page, counts, changed, strict=True)), "received": shown[:PAGE_SIZE]}
    return show(request, "datasets/list.html", context | {"has_more": len(shown) > PAGE_SIZE}, partial="results")


@needs(Action.VIEW, Dataset)
def show_rows(request: Request, dataset: Dataset) -> HttpResponse:
    if dataset.files:
        return show_tab(request, dataset, "file_rows", file_rows(request, dataset), "results")
    site = site_of(request)
    table = Table.declared(site.schema, dataset)
    context = rows_of(request, site, table, dataset)
    context["locks"] = [] if dataset.view else [lock for lock in locks_of(site) if matches(lock, table)]
    names = [column.name for column in context.get("columns", ())]
    if table.key and set(table.key) <= set(names):
        url, places = reverse("dataset_row_history", args=[dataset.pk]), list(map(names.index, table.key))
        for row in context["rows"]:
            key = urlencode([("key", row[place].value) for place in places])
            row[places[0]] = row[places[0]]._replace(history_url=f"{url}?{key}")
    return show_tab(request, dataset, "rows", context, "results")


@needs(Action.VIEW, Dataset)
def show_files(request: Request, dataset: Dataset) -> HttpResponse:
    return show_tab(request, dataset, "files", files_of(request, dataset), "results")


@needs(Action.VIEW, Dataset)
def show_usage(request: Request, dataset: Dataset) -> HttpResponse:
    uses = sorted(uses_of(request.workspace, dataset.code), key=lambda use: not use.writes)
    views = request.workspace.datasets.filter(environment=dataset.environment, view_reads__contains=[dataset.code])
    return show_tab(request, dataset, "usage", {"page": page_of(request, uses), "views": views.order_by("code")})


def find_datasets(user: User, text: str, limit: int) -> Iterator[Hit]:
    datasets = Dataset.objects.permitted(user, Action.VIEW).filter(
        Q(code__icontains=text) | Q(description__icontains=text)
    )
    edited = datasets.exclude(workspace__mode=Workspace.Mode.DEV_PROD, environment=Environment.PROD)
    for dataset in edited.select_related("workspace").order_by("code")[:limit]:
        url = reverse("dataset_detail", args=[dataset.pk])
        yield Hit(dataset.code, url, dataset.workspace.name, excerpt_of(dataset.description, text))
