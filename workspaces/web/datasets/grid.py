"""The context for datasets/grid.html. The filter, the sort order and the page number come from the URL."""

from html import escape
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from workspaces.datasets.browsing import FILTER_TESTS, MAX_PAGE, Selection, browse
from workspaces.datasets.history.as_of import requested_moment
from workspaces.errors import Refusal
from workspaces.utilities.numbers import whole_number
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import Sample
from workspaces.web.access import Request


class Cell(NamedTuple):
    value: str | None
    is_number: bool
    is_changed: bool = False
    before: str | None = None
    history_url: str = ""

    @property
    def html(self) -> SafeString:
        """Return the cell's HTML. A template would take several times as long for thousands of cells."""
        content = _text(self.value)
        if self.history_url:
            content = f'<a href="{escape(self.history_url)}" title="History of this row">{content}</a>'
        if self.is_changed:
            content = f"<del>{_text(self.before)}</del> <ins>{content}</ins>"
        return SafeString(f'<td class="number">{content}</td>' if self.is_number else f"<td>{content}</td>")


def _text(value: str | None) -> str:
    return '<i class="muted">NULL</i>' if value is None else escape(value)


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


def grid_of(sample: Sample) -> dict[str, Any]:
    numbers = [column.is_number for column in sample.columns]
    rows = [list(map(Cell, row, numbers)) for row in sample.rows]
    return {"columns": sample.columns, "rows": rows, "has_more": sample.has_more, "last_page": MAX_PAGE}


def rows_of(request: Request, site: Site, table: Table) -> dict[str, Any]:
    context = {"selection": Selection(), "table": table, "tests": list(FILTER_TESTS)}
    try:
        context["selection"] = selection = selection_of(request)
        return context | grid_of(browse(site, table, selection))
    except Refusal as refusal:
        return context | {"problem": str(refusal)}
