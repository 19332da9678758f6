"""A workspace's lineage."""

from datetime import datetime

from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.lookups import workspace_for
from tasks.api.paging import Limit, Next, link
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Env, ResponseModel
from tasks.lineage.hops import Kind
from tasks.lineage.report import describe_hops
from tasks.lineage.walking import Direction, Lineage

endpoints = Endpoints("Datasets")


class LineagePoint(ResponseModel):
    workspace: str
    kind: Kind
    name: str
    column: str
    changed_at: datetime | None


class LineageActivity(ResponseModel):
    workspace: str
    dtp: str
    code: str = Field(description="Empty for the DTP's own loops.")


class LineageHop(ResponseModel):
    direction: Direction | None
    distance: int = Field(description="The number of hops from the focus.")
    source: LineagePoint | None = Field(description="Null if the values originate here, or cannot be followed.")
    target: LineagePoint | None = Field(description="Null if the source is only read, as in a filter or a check.")
    activity: LineageActivity | None
    place: str
    expressions: list[str]
    hidden: str = Field(description="Why the way cannot be followed. Empty if it can.")


class LineagePage(ResponseModel):
    hops: list[LineageHop]
    elsewhere: str = Field(description="How much it reaches in workspaces that you may not see.")
    next: Next


class LineageWindow(BaseModel):
    focus: str = Field(default="", description="`dataset` or `dataset.column`. By default, the whole workspace.")
    only: Direction | None = None
    env: Env = None
    limit: Limit = 100
    page: int = Field(default=1, ge=1, le=10**9)


@endpoints.get("workspaces/{slug:workspace}/lineage", response=LineagePage)
def read_lineage(request: Request, workspace: str, window: Query[LineageWindow]) -> Answer:
    """List the hops that data takes, the nearest to the focus first. Downstream is what a change would affect."""
    home = workspace_for(request, workspace)
    lineage = Lineage(request.auth, home, home.environment(window.env))
    reached = lineage.around(lineage.find(window.focus), window.only) if window.focus else lineage.everything()
    end = window.page * window.limit
    return {
        "hops": describe_hops(lineage, reached[end - window.limit : end]),
        "elsewhere": lineage.elsewhere,
        "next": link(request, "page", window.page + 1) if end < len(reached) else None,
    }
