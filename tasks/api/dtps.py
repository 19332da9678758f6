"""Operations on whole DTPs."""

from functools import partial

from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import (
    Answer,
    Edit,
    Named,
    New,
    Number,
    ResponseModel,
    Stored,
    WithWarnings,
    fields_of,
    warnings_of,
)
from tasks.definition import dtps
from tasks.definition.following import save_and_follow
from tasks.definition.store import Saved, last_change
from tasks.models import Dtp
from tasks.schema.spec import DtpSpec

endpoints = Endpoints("DTPs")


class DtpSummary(ResponseModel):
    id: int
    workspace: Named
    code: str


class DtpDetail(DtpSummary):
    revision: int = Field(description="It increases with every change to the DTP or to one of its activities.")
    definition: Stored[DtpSpec]


class SavedDtp(WithWarnings, DtpDetail):
    pass


class DtpEdit(Edit[DtpSpec]):
    allow_data_loss: bool = Field(default=False, description="For the datasets that take their columns from it.")


def detail(dtp: Dtp) -> Answer:
    # The revision is read first: a save in between then makes it stale, and cannot be overwritten unseen.
    revision = last_change(dtp)
    dtp.refresh_from_db(fields=["document"])
    return fields_of(dtp, DtpDetail, revision=revision, definition=dtps.whole_document(dtp))


def saved(result: Saved) -> Answer:
    return detail(result.dtp) | warnings_of(result.warnings)


@endpoints.get("workspaces/{slug:workspace}/dtps", response=Page[DtpSummary])
def list_dtps(request: Request, workspace: str, window: Query[Window], code: str | None = None) -> Answer:
    found = workspace_for(request, workspace).dtps.filter(**given(code=code))
    return page_of(request, found.defer("document", "uses"), window)


@endpoints.post("workspaces/{slug:workspace}/dtps", response={201: SavedDtp})
def create_dtp(request: Request, workspace: str, body: New[DtpSpec]) -> Answer:
    home = workspace_for(request, workspace)
    return saved(save_and_follow(request.auth, home, partial(dtps.create_dtp, request.auth, home, body.definition)))


@endpoints.get("dtps/{int:id}", response=DtpDetail)
def read_dtp(request: Request, id: int) -> Answer:
    """Return the DTP with all its activities. In Dev-Prod, this is the development definition."""
    return detail(row_for(request, Dtp, id))


@endpoints.put("dtps/{int:id}", response=SavedDtp)
def save_dtp(request: Request, id: int, body: DtpEdit) -> Answer:
    """A definition with `activities` replaces the DTP whole, so an activity that it leaves out is deleted.

    A definition without that key changes only the keys that it has.
    """
    dtp = row_for(request, Dtp, id)
    replacing = partial(dtps.replace_dtp, request.auth, dtp, body.definition, body.revision)
    return saved(save_and_follow(request.auth, dtp.workspace, replacing, body.allow_data_loss))


@endpoints.delete("dtps/{int:id}", response={204: None})
def delete_dtp(request: Request, id: int, revision: Number | None = None) -> Status[None]:
    """Delete the DTP with its runs, versions and history."""
    dtps.delete_dtp(request.auth, row_for(request, Dtp, id), revision)
    return Status(204, None)
