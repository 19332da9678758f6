"""Temporary debug partitions: listing, browsing, comparing and deleting a debug run's copies."""

from typing import Any

from django.http import HttpResponse
from django.urls import path

from tasks.debug.comparing import KINDS, compare, copy_of
from tasks.debug.copies import delete_copies, require_owner, sizes_of
from tasks.models import DebugPartition
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.queries import Sample
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import Cell, grid_of, rows_of, selection_of
from workspaces.web.responses import ask, go, page_of, show


@needs(Action.VIEW, Workspace)
def list_partitions(request: Request, workspace: Workspace) -> HttpResponse:
    """List the debug partitions of the DTPs that the user may edit.

    Every member may open the page, because a viewer of the workspace may be an editor of one DTP.
    """
    partitions = DebugPartition.objects.permitted(request.user, Action.EDIT).filter(run__workspace=workspace)
    listed = partitions.exclude(datasets=[]).select_related("run__dtp", "run__started_by", "run__workspace")
    page = page_of(request, listed.order_by("-pk"))
    rows = list(zip(page, sizes_of(list(page)), strict=True))
    return show(request, "tasks/debug/list.html", {"page": page, "rows": rows, "days": DebugPartition.LIFETIME.days})


@needs(Action.EDIT, DebugPartition)
def show_partition(request: Request, partition: DebugPartition) -> HttpResponse:
    require_owner(request.user, partition)
    code, view = request.GET.get("dataset") or next(iter(partition.datasets), ""), request.GET.get("view", "")
    with connect_as_owner() as owner:
        table = copy_of(owner, partition, code)
    rows = _differences(request, partition, code, view) if view in KINDS else rows_of(request, partition.site, table)
    context = {"partition": partition, "code": code, "view": view if view in KINDS else "", **rows}
    context["has_only_slices"] = table.name != code
    return show(request, "tasks/debug/detail.html", context, partial="results")


def _differences(request: Request, partition: DebugPartition, code: str, kind: str) -> dict[str, Any]:
    selection = selection_of(request)
    try:
        comparison = compare(partition, code, kind, selection)
    except Refusal as refusal:
        return {"problem": str(refusal)}
    grid = side_by_side(comparison.sample) if comparison.kind == "changed" else grid_of(comparison.sample)
    return {"comparison": comparison, "selection": selection, "view": comparison.kind or KINDS[0], **grid}


def side_by_side(sample: Sample) -> dict[str, Any]:
    half = len(sample.columns) // 2
    rows = [
        [
            Cell(ours, column.is_number, ours != real, real)
            for column, ours, real in zip(sample.columns[:half], row[:half], row[half:], strict=True)
        ]
        for row in sample.rows
    ]
    return grid_of(sample) | {"columns": sample.columns[:half], "rows": rows}


@needs(Action.EDIT, DebugPartition)
def delete_partition(request: Request, partition: DebugPartition) -> HttpResponse:
    require_owner(request.user, partition)
    if request.method == "POST":
        delete_copies(request.user, partition)
        return go(request, "debug_partition_list", request.workspace.code, message="Deleted the copies.")
    text = f"Its copies of {', '.join(partition.datasets)} are deleted. The run and the real datasets are kept."
    return ask(request, None, f"Delete the debug partition {partition}?", "Delete", text=text, danger=True)


urlpatterns = [
    path("w/<slug:code>/debug-partitions/", list_partitions, name="debug_partition_list"),
    path("debug-partitions/<int:pk>/", show_partition, name="debug_partition_detail"),
    path("debug-partitions/<int:pk>/delete/", delete_partition, name="debug_partition_delete"),
]
