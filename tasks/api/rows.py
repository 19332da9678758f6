"""Reading rows as JSON, and withdrawing published ones."""

from dataclasses import replace
from typing import Annotated, Literal

from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Next, link
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Env, Number, Report, ResponseModel
from workspaces.datasets.browsing import FILTER_TESTS, Selection, browse
from workspaces.datasets.history.as_of import query_as_of, requested_moment
from workspaces.datasets.row_filters import requested_selection
from workspaces.datasets.withdrawing import requested_rows, withdraw
from workspaces.models import Dataset, Workspace
from workspaces.spec import Spec, Text
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import Sample, reading, sample

endpoints = Endpoints("Data")
RowLimit = Annotated[int, Field(ge=1, le=10_000)]
AsOf = Annotated[str, Field(description="Read the rows as they were at this time, such as 2026-03-31T18:00.")]
BeforeRun = Annotated[Number | None, Field(description="Read the rows as they were when this run started.")]


class Rows(ResponseModel):
    columns: list[str]
    rows: list[list[str | None]] = Field(description="Each value is PostgreSQL's text for it, so no digit is lost.")


class RowPage(Rows):
    next: Next


class QueryResult(Rows):
    has_more: bool = Field(description="The query has more rows than the limit.")


class RowFilter(BaseModel):
    column: str = Field(default="", description="The column that the filter tests. By default, any.")
    test: str = Field(
        default="", description="The filter's comparison.", json_schema_extra={"enum": ["", *FILTER_TESTS]}
    )
    value: str = Field(default="", description="What the filter compares with.")


class RowWithdrawal(RowFilter, Spec):
    value: Text = Field(default="", description="What the filter compares with.")
    all: bool = Field(default=False, description="All rows, in place of a filter.")
    typology: str = Field(default="", description="Only from this part.")
    comment: Text = ""


class RowChoice(RowFilter):
    sort: str = Field(default="", description="A column. By default, the key.")
    descending: bool = False
    layer: Literal["data", "reporting"] = "data"
    as_of: AsOf = ""
    before_run: BeforeRun = None

    def selection(self, workspace: Workspace) -> Selection:
        selection = requested_selection(self.column, self.test, self.value, self.sort, self.descending)
        return replace(selection, as_of=requested_moment(workspace, self.as_of, self.before_run))


class RowWindow(RowChoice):
    limit: RowLimit = 1000
    page: int = Field(default=1, ge=1, le=10**9)


class Sql(Spec):
    sql: Text
    env: Env = None
    as_of: AsOf = ""
    before_run: BeforeRun = None

    def query(self, workspace: Workspace) -> str:
        site = Site.of(workspace, workspace.environment(self.env))
        return query_as_of(site, self.sql, requested_moment(workspace, self.as_of, self.before_run))


class LimitedSql(Sql):
    limit: RowLimit = 1000


def rows_of(found: Sample) -> Answer:
    return {"columns": [column.name for column in found.columns], "rows": found.rows}


@endpoints.get("datasets/{int:id}/rows", response=RowPage)
def read_rows(request: Request, id: int, window: Query[RowWindow]) -> Answer:
    """Return one page of rows. Pages shift if the rows change between requests; an export is consistent."""
    dataset = row_for(request, Dataset, id)
    site = Site.of(dataset.workspace, dataset.environment)
    table = layers(site.schema, site.reporting_schema, dataset)[window.layer == "reporting"]
    selection = replace(window.selection(dataset.workspace), page=window.page, size=window.limit)
    if dataset.files and window.layer == "data":
        # Arrow takes long to import.
        from tasks.engines.samples import browse_files

        found = browse_files(site, table, selection, whole=True)
    else:
        found = browse(site, table, selection, whole=True)
    return rows_of(found) | {"next": link(request, "page", window.page + 1) if found.has_more else None}


@endpoints.post("datasets/{int:id}/withdraw", response=Report)
def withdraw_rows(request: Request, id: int, body: RowWithdrawal) -> Answer:
    """Take rows out of the reporting copy, as a change that can be undone. It waits for its turn among the runs."""
    dataset = row_for(request, Dataset, id)
    rows = requested_rows(body.column, body.test, body.value, body.all)
    return {"changes": [withdraw(request.auth, dataset, rows, body.typology, body.comment)]}


@endpoints.post("workspaces/{slug:workspace}/query", response=QueryResult)
def run_query(request: Request, workspace: str, body: LimitedSql) -> Answer:
    """Run one read-only statement under the workspace's login."""
    home = workspace_for(request, workspace)
    sql = body.query(home)
    with reading(Site.of(home, home.environment(body.env)), sql) as connection:
        found = sample(connection, sql, body.limit, whole=True)
    return rows_of(found) | {"has_more": found.has_more}
