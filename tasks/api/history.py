"""A dataset's changes, undo, and the space that history takes."""

from dataclasses import asdict
from datetime import datetime

from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Limit, Next, Page, Window, link
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Env, Number, Report, ResponseModel
from workspaces.datasets.history import keeping, undoing
from workspaces.datasets.history.as_of import requested_moment
from workspaces.datasets.history.differences import difference_of, row_history
from workspaces.datasets.history.log import find_change
from workspaces.datasets.history.log import list_changes as changes_of
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.spec import DatasetCode, Spec, Text

endpoints = Endpoints("History")


class DatasetChange(ResponseModel):
    id: int
    at: datetime
    kind: str
    actor: str
    run: int | None
    activity: str
    file: str
    comment: str
    typologies: list[str]
    added: int | None = Field(description="The rows as they were written. Null if they were not counted.")
    removed: int | None
    changed: int | None
    is_kept: bool = Field(description="Its rows are kept, so it can be undone.")


class RowChange(ResponseModel):
    before: list[str | None] | None = Field(description="Null for a row that was added.")
    after: list[str | None] | None = Field(description="Null for a row that was removed.")


class ChangedRows(DatasetChange):
    columns: list[str] | None = None
    rows: list[RowChange] | None = Field(default=None, description="Null if they cannot be compared.")
    counts: dict[str, int] | None = Field(default=None, description="The rows that really differ.")


class ChangedRowsPage(ChangedRows):
    next: Next


class ChangeWindow(BaseModel):
    change: Number | None = Field(default=None, description="The change's id. By default, the latest.")
    limit: Limit = 100
    page: int = Field(default=1, ge=1, le=10**9)


class KeyWindow(Window):
    key: list[str] = Field(description="Once for each column of the key, and then the typology.")


class Space(ResponseModel):
    dataset: str
    changes: int
    rows: int
    since: datetime
    bytes: int


class Spaces(ResponseModel):
    items: list[Space]


class DatasetName(Spec):
    dataset: DatasetCode = Field(description="It may have been deleted.")
    env: Env = None


class Undo(DatasetName):
    to: Number | None = Field(default=None, description="Take back all changes after this one, not only the latest.")
    latest: Number | None = Field(default=None, description="Refuse unless this is still the latest change.")
    comment: Text = ""


class Purge(DatasetName):
    reason: Text
    before: str = Field(default="", description="A time. The rows of later changes stay.")


@endpoints.get("datasets/{int:id}/history", response=Page[DatasetChange])
def list_dataset_changes(request: Request, id: int, window: Query[Window]) -> Answer:
    """List the dataset's changes, newest first."""
    changes = changes_of(row_for(request, Dataset, id), window.limit + 1, window.after)
    items = changes[: window.limit]
    return {"items": items, "next": link(request, "after", items[-1].id) if len(changes) > len(items) else None}


@endpoints.get("datasets/{int:id}/history/rows", response=ChangedRowsPage)
def read_changed_rows(request: Request, id: int, window: Query[ChangeWindow]) -> Answer:
    """Return the rows that one change added, removed and changed."""
    dataset = row_for(request, Dataset, id)
    change = changes_of(dataset, 1)[0] if window.change is None else find_change(dataset, window.change)
    difference = difference_of(dataset, change, window.limit, (window.page - 1) * window.limit)
    has_more = sum(difference.counts.values()) > window.page * window.limit
    return (
        asdict(change) | difference.document() | {"next": link(request, "page", window.page + 1) if has_more else None}
    )


@endpoints.get("datasets/{int:id}/history/row", response=Page[ChangedRows])
def read_row_history(request: Request, id: int, window: Query[KeyWindow]) -> Answer:
    """Follow one row by its key. `limit` is the number of changes that are searched, so a page may be empty."""
    entries, older = row_history(row_for(request, Dataset, id), window.key, window.limit, window.after)
    items = [asdict(change) | (found.document() if found else {}) for change, found in entries]
    return {"items": items, "next": link(request, "after", older) if older else None}


@endpoints.post("workspaces/{slug:workspace}/undo", response=Report)
def undo_changes(request: Request, workspace: str, body: Undo) -> Answer:
    """Take back a dataset's latest change, as a new change. It waits for its turn among the runs."""
    home = workspace_for(request, workspace, Action.EDIT)
    place = home, home.environment(body.env), body.dataset
    return {"changes": [undoing.undo(request.auth, *place, body.to, body.latest, body.comment)]}


@endpoints.get("workspaces/{slug:workspace}/history", response=Spaces)
def read_history_space(request: Request, workspace: str, env: Env = None) -> Answer:
    home = workspace_for(request, workspace)
    return {"items": [each._asdict() for each in keeping.space_of(home, home.environment(env))]}


@endpoints.post("workspaces/{slug:workspace}/history/purge", response=Report)
def purge_history(request: Request, workspace: str, body: Purge) -> Answer:
    """Delete a dataset's kept rows permanently. The audit log records it."""
    home = workspace_for(request, workspace, Action.ADMINISTER)
    before = requested_moment(home, body.before)
    return {
        "changes": [keeping.purge(request.auth, home, home.environment(body.env), body.dataset, body.reason, before)]
    }
