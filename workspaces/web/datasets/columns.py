"""A dataset's Columns tab. The page appears at once, and then asks for the profile."""

from typing import Any

from django.http import HttpResponse

from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.profiles import ColumnProfile, profile_of
from workspaces.warehouse.automatic_indexes import automatic_indexes
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import connect_as_owner
from workspaces.web.access import Request, needs
from workspaces.web.datasets.viewing import show_tab, site_of

BAR_WIDTH = 8
BAR_HEIGHT = 28


@needs(Action.VIEW, Dataset)
def show_columns(request: Request, dataset: Dataset) -> HttpResponse:
    table, descriptions = Table.declared(site_of(request).schema, dataset), dataset.column_descriptions
    with connect_as_owner() as owner:
        context: dict[str, Any] = {"automatic_indexes": automatic_indexes(owner, table)}
    context["columns"] = columns = [
        {"name": name, "type": dataset.columns.get(name), "description": descriptions.get(name)} for name in table.names
    ]
    if "profile" in request.GET:
        try:
            context["profile"] = profile = profile_of(dataset)
        except Refusal as refusal:
            context["problem"] = str(refusal)
        else:
            for column, found in zip(columns, profile.columns, strict=True):
                column.update({"profile": found, "empty": _share(found.empty, profile.rows), "bars": _bars(found)})
    return show_tab(request, dataset, "columns", context, "columns")


def _share(part: int, whole: int) -> str:
    """Rounding must not suggest that none or all of the rows are meant."""
    if part in (0, whole):
        return "100%" if part else "0%"
    percent = 100 * part / whole
    return "<0.1%" if percent < 0.1 else ">99.9%" if percent > 99.9 else f"{percent:.1f}%"


def _bars(column: ColumnProfile) -> list[dict[str, str]]:
    highest, bars = max((bar.rows for bar in column.histogram), default=0), []
    for place, bar in enumerate(column.histogram):
        if bar.rows:
            height = max(2, round(BAR_HEIGHT * bar.rows / highest))
            label = f"{bar.low}{f' to {bar.high}' if bar.high != bar.low else ''}: {bar.rows:,}"
            bars.append(
                {"x": f"{place * BAR_WIDTH}", "y": f"{BAR_HEIGHT - height}", "height": f"{height}", "label": label}
            )
    return bars
