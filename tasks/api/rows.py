"""Reading rows as JSON."""

from dataclasses import replace
from typing import Annotated, Literal

from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Next, link
from tasks.api.routing import Operations
from tasks.api.schema import Answer, Env, ResponseModel
from workspaces.datasets.browsing import FILTER_TESTS, Selection, browse
from workspaces.datasets.row_filters import requested_selection
from workspaces.models import Dataset
from workspaces.spec import Spec, Text
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import Sample, reading, sample

operations = Operations("Data")
RowLimit = Annotated[int, Field(ge=1, le=10_000)]


class Rows(ResponseModel):
    columns: list[str]
    rows: list[list[str | None]] = Field(description="Each value is PostgreSQL's text for it, so no digit is lost.")


class RowPage(Rows):
    next: Next


class QueryResult(Rows):
    has_more: bool = Field(description="The query has more rows than the limit.")


class RowChoice(BaseModel):
    column: str = Field(default="", description="The column that the filter tests. By default, any.")
    test: str = Field(
        default="", description="The filter's comparison.", json_schema_extra={"enum": ["", *FILTER_TESTS]}
    )
    value: str = Field(default="", description="What the filter compares with.")
    sort: str = Field(default="", description="A column. By default, the key.")
    descending: bool = False
    layer: Literal["data", "reporting"] = "data"

    def selection(self) -> Selection:
        return requested_selection(self.column, self.test, self.value, self.sort, self.descending)


class RowWindow(RowChoice):
    limit: RowLimit = 1000
    page: int = Field(default=1, ge=1, le=10**9)


class Sql(Spec):
    sql: Text
    env: Env = None


class LimitedSql(Sql):
    limit: RowLimit = 1000


def rows_of(found: Sample) -> Answer:
    return {"columns": [column.name for column in found.columns], "rows": found.rows}


@operations.get("datasets/{int:id}/rows", response=RowPage)
def read_rows(request: Request, id: int, window: Query[RowWindow]) -> Answer:
    """Return one page of rows. Pages shift if the rows change between requests; an export is consistent."""
    dataset = row_for(request, Dataset, id)
    site = Site.of(dataset.workspace, dataset.environment)
    table = layers(site.schema, site.reporting_schema, dataset)[window.layer == "reporting"]
    selection = replace(window.selection(), page=window.page, size=window.limit)
    found = browse(site, table, selection, whole=True)
    return rows_of(found) | {"next": link(request, "page", window.page + 1) if found.has_more else None}


@operations.post("workspaces/{slug:workspace}/query", response=QueryResult)
def run_query(request: Request, workspace: str, body: LimitedSql) -> Answer:
    """Run one read-only statement under the workspace's login."""
    home = workspace_for(request, workspace)
    with reading(Site.of(home, home.environment(body.env)), body.sql) as connection:
        found = sample(connection, body.sql, body.limit, whole=True)
    return rows_of(found) | {"has_more": found.has_more}
