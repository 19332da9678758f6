"""The context for datasets/grid.html. The filter, the sort order and the page number come from the URL."""

import re
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from workspaces.datasets.amounts import Totals, adds_up, is_amount, totals_of_sample, totals_of_selection
from workspaces.datasets.browsing import FILTER_TESTS, MAX_PAGE, Selection, browse, is_large
from workspaces.datasets.history.as_of import requested_moment
from workspaces.errors import Refusal
from workspaces.models import Dataset
from workspaces.utilities.numbers import whole_number
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import QueryError, Sample
from workspaces.web.access import Request
from workspaces.web.responses import wants_partial

PLAIN_NUMBER = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")
MAX_ALIGNED_DECIMALS = 6


class Heading(NamedTuple):
    name: str
    is_number: bool
    is_amount: bool
    description: str


class Cell(NamedTuple):
    value: str | None
    is_number: bool
    is_changed: bool = False
    before: str | None = None
    history_url: str = ""
    decimals: int | None = None
    """For an amount: the least number of decimal places to show."""

    @property
    def html(self) -> SafeString:
        """Return the cell's HTML. A template would take several times as long for thousands of cells."""
        content = _text(self.value) if self.decimals is None else _amount(self.value, self.decimals)
        if self.history_url:
            content = f'<a href="{escape(self.history_url)}" title="History of this row">{content}</a>'
        if self.is_changed:
            content = f"<del>{_text(self.before)}</del> <ins>{content}</ins>"
        return SafeString(f'<td class="number">{content}</td>' if self.is_number else f"<td>{content}</td>")


def _text(value: str | None) -> str:
    return '<i class="muted">NULL</i>' if value is None else escape(value)


def _amount(value: str | None, decimals: int) -> str:
    """The stylesheet draws the separators and the added zeros, so that a copied value is exactly the stored one."""
    if not (found := PLAIN_NUMBER.fullmatch(value or "")):
        return _text(value)
    sign, whole, fraction = found.groups("")
    first = len(whole) % 3 or 3
    groups = "".join(f'<span class="thousands">{whole[at : at + 3]}</span>' for at in range(first, len(whole), 3))
    zeros = "0" * (decimals - len(fraction))
    padding = f'<span data-zeros="{"" if fraction else "."}{zeros}"></span>' if zeros else ""
    return f"{sign}{whole[:first]}{groups}{fraction and '.'}{fraction}{padding}"


def _decimals(values: Iterable[str | None]) -> int:
    places = (len(found[3] or "") for value in values if (found := PLAIN_NUMBER.fullmatch(value or "")))
    return max((count for count in places if count <= MAX_ALIGNED_DECIMALS), default=0)


def selection_of(request: Request) -> Selection:
    given = request.GET
    page = given.get("page", "")
    return Selection(
        column=given.get("column", ""),
        test=given["test"] if given.get("test") in FILTER_TESTS else "contains",
        value=given.get("q", ""),
        sort=given.get("sort", ""),
        descending=given.get("order") == "desc",
        page=min(whole_number(page) or 1, MAX_PAGE),
        as_of=requested_moment(request.workspace, given.get("as_of")),
    )


def grid_of(sample: Sample, dataset: Dataset | None = None) -> dict[str, Any]:
    descriptions, identifiers = (dataset.column_descriptions, _identifiers(dataset)) if dataset else ({}, set())
    columns = [
        Heading(each.name, each.is_number, is_amount(each, identifiers), descriptions.get(each.name, ""))
        for each in sample.columns
    ]
    decimals = {place: _decimals(row[place] for row in sample.rows) for place in _amounts(columns)}
    rows = [
        [Cell(value, columns[place].is_number, decimals=decimals.get(place)) for place, value in enumerate(row)]
        for row in sample.rows
    ]
    return {"columns": columns, "rows": rows, "has_more": sample.has_more, "last_page": MAX_PAGE}


def totalled_grid_of(sample: Sample, dataset: Dataset | None = None) -> dict[str, Any]:
    """Add the totals, if the sample has all rows of its result."""
    grid = grid_of(sample, dataset)
    if sample.has_more or len(sample.rows) < 2:
        return grid
    return grid | _footer(grid, totals_of_sample(sample, _totalled(grid["columns"])))


def must_wait(request: Request, table: Table, with_history: bool) -> bool:
    """Return whether the page should appear first, and then ask for its rows with components/pending.html."""
    return not wants_partial(request) and is_large(table, with_history)


def rows_of(request: Request, site: Site, table: Table, dataset: Dataset | None = None) -> dict[str, Any]:
    context: dict[str, Any] = {"selection": Selection(), "table": table, "tests": list(FILTER_TESTS)}
    try:
        context["selection"] = selection = selection_of(request)
        may_read_all = selection.may_read_all or "totals" in request.GET
        if may_read_all and must_wait(request, table, with_history=bool(selection.as_of)):
            return context | {"is_pending": True}
        sample = browse(site, table, selection)
    except Refusal as refusal:
        return context | {"problem": str(refusal)}
    if selection.page == 1 and not sample.has_more:
        return context | totalled_grid_of(sample, dataset)
    context |= grid_of(sample, dataset)
    if sample.rows and (places := _totalled(context["columns"])):
        is_asked = "totals" in request.GET
        with suppress(QueryError):
            if totals := totals_of_selection(site, table, selection, sample.columns, places, is_asked):
                return context | _footer(context, totals)
        context["missing_totals"] = "failed" if is_asked else "slow"
    return context


def _identifiers(dataset: Dataset) -> set[str]:
    return {*dataset.key, *(name for name, each in dataset.column_properties.items() if "references" in each)}


def _amounts(columns: Iterable[Heading]) -> list[int]:
    return [place for place, column in enumerate(columns) if column.is_amount]


def _totalled(columns: list[Heading]) -> list[int]:
    return [place for place in _amounts(columns) if adds_up(columns[place].name)]


def _footer(grid: dict[str, Any], totals: Totals) -> dict[str, Any]:
    cells = [
        Cell(totals.sums[place], True, decimals=cell.decimals) if place in totals.sums else None
        for place, cell in enumerate(grid["rows"][0])
    ]
    return {"totals": cells, "totalled_rows": totals.rows} if totals.sums else {}
