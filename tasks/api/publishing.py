"""Publishing in a Dev-Prod workspace."""

from datetime import datetime

from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Named, Number, Report, ResponseModel, fields_of, warnings_of
from tasks.models import Dtp, PublishRequest, Version
from tasks.production import publish_requests, publishing
from tasks.production.authors import authors_of
from tasks.production.earlier_versions import earlier_release
from tasks.production.publish_requests import MAX_NOTE
from tasks.production.queued_runs import Choice
from tasks.production.releases import Release
from workspaces.permissions import Action
from workspaces.spec import DatasetCode, Exact, Label, Spec

endpoints = Endpoints("Publishing")


class Consent(Spec):
    allow_data_loss: bool = Field(default=False, description="Drop or convert production's values.")
    allow_breaking: bool = Field(default=False, description="Publish even if other live versions may fail.")
    with_callers: bool = Field(default=False, description="Also update the live DTPs that call this one.")


class Withdrawal(Consent):
    queued_runs: Choice | None = Field(default=None, description="Needed if the withdrawn version has queued runs.")


class Publication(Consent):
    note: Exact = Field(default="", max_length=MAX_NOTE)
    renames: dict[DatasetCode, dict[Label, Label]] = Field(default={}, description="Old names of columns to new.")
    fingerprint: Exact | None = Field(default=None, description="Identifies the release that you reviewed.")


class NextRelease(Report):
    problems: list[str] = Field(description="These stop a publish.")
    breakages: list[str] = Field(description="These need allow_breaking.")
    callers: list[str] = Field(
        description="Callers whose live versions have different code of this DTP. See with_callers."
    )
    fingerprint: str
    authors: list[str] = Field(description="Who wrote the changes. With four eyes, they cannot put them live.")


class EarlierRelease(NextRelease):
    queued_runs: int = Field(description="How many runs of the live version are queued.")


class VersionDetail(ResponseModel):
    id: int
    number: int
    note: str
    published_by: Named
    published_at: datetime
    is_live: bool


class Published(Report, VersionDetail):
    callers: list[str] = Field(description="Callers that had different code of this DTP. with_callers publishes them.")
    settled_runs: list[int] = Field(description="The queued runs that were cancelled or moved.")


class NewPublishRequest(Spec):
    note: Exact = Field(default="", max_length=MAX_NOTE)
    back_to: Number | None = Field(default=None, description="The number of a version to go back to instead.")
    with_callers: bool = False


class Decline(Spec):
    comment: Exact = Field(default="", max_length=MAX_NOTE)


class PublishRequestDetail(ResponseModel):
    id: int
    dtp: Named
    dtp_id: int
    version_id: int | None = Field(description="The version to go back to, if any.")
    requester: Named
    note: str
    changes: list[str]
    with_callers: bool
    fingerprint: str = Field(description="Pass it to publish_dtp to publish exactly what was requested.")
    created_at: datetime


def findings_of(release: Release) -> Answer:
    return {"changes": release.summary, "callers": [each.dtp.code for each in release.callers]}


def review_of(release: Release) -> Answer:
    return findings_of(release) | {"authors": sorted(authors_of(release, with_callers=False))}


def published(version: Version, release: Release) -> Answer:
    return fields_of(version, VersionDetail, is_live=True) | findings_of(release) | {"settled_runs": release.settled}


@endpoints.get("dtps/{int:id}/release", response=NextRelease)
def review_release(request: Request, id: int) -> Answer:
    """Show what publishing would change, and the problems that prevent it."""
    release = publishing.next_release(row_for(request, Dtp, id))
    return fields_of(release, NextRelease, **review_of(release), **warnings_of(publishing.warnings_of(release)))


@endpoints.post("dtps/{int:id}/publish", response=Published)
def publish_dtp(request: Request, id: int, body: Publication = Publication()) -> Answer:  # noqa: B008
    """Make what is saved in development the version that production runs. With nothing new, no version is made."""
    dtp = row_for(request, Dtp, id, Action.ADMINISTER)
    consent = publishing.Consent(
        body.allow_data_loss, body.allow_breaking, body.renames, body.fingerprint, body.with_callers
    )
    version, release = publishing.publish(request.auth, dtp, body.note, consent)
    return published(version, release) | warnings_of(publishing.warnings_of(release))


@endpoints.get("dtps/{int:id}/versions", response=Page[VersionDetail])
def list_versions(request: Request, id: int, window: Query[Window]) -> Answer:
    """List the DTP's published versions, newest first."""
    dtp = row_for(request, Dtp, id)
    page = page_of(request, dtp.versions.select_related("published_by").defer("datasets"), window, newest_first=True)
    items = [fields_of(each, VersionDetail, is_live=each.pk == dtp.live_version_id) for each in page["items"]]
    return page | {"items": items}


@endpoints.get("versions/{int:id}/release", response=EarlierRelease)
def review_going_back(request: Request, id: int) -> Answer:
    """Show what going back to this version would change, and the problems that prevent it."""
    version = row_for(request, Version, id)
    release = earlier_release(version.dtp, version)
    return fields_of(
        release, EarlierRelease, **review_of(release), warnings=[], queued_runs=release.queued_runs.count()
    )


@endpoints.post("versions/{int:id}/go-back", response=Published)
def go_back(request: Request, id: int, body: Withdrawal = Withdrawal()) -> Answer:  # noqa: B008
    """Make an earlier version live again. Renames are undone, and no column is dropped."""
    version = row_for(request, Version, id, Action.ADMINISTER)
    consent = publishing.Consent(
        body.allow_data_loss, body.allow_breaking, callers=body.with_callers, queued_runs=body.queued_runs
    )
    return published(version, publishing.go_back(request.auth, version, consent))


@endpoints.post("dtps/{int:id}/publish-requests", response={201: PublishRequestDetail})
def ask_to_publish(request: Request, id: int, body: NewPublishRequest = NewPublishRequest()) -> Status[PublishRequest]:  # noqa: B008
    """Ask an admin to publish the DTP. This replaces its open request. Publishing or going back approves it."""
    dtp = row_for(request, Dtp, id, Action.EDIT)
    version = None if body.back_to is None else publishing.version_of(dtp, body.back_to)
    release = earlier_release(dtp, version) if version else publishing.next_release(dtp)
    return Status(201, publish_requests.ask_to_publish(request.auth, release, body.note, body.with_callers))


@endpoints.get("workspaces/{slug:workspace}/publish-requests", response=Page[PublishRequestDetail])
def list_publish_requests(request: Request, workspace: str, window: Query[Window]) -> Answer:
    """List the workspace's open requests to publish."""
    requests = PublishRequest.objects.filter(dtp__workspace=workspace_for(request, workspace))
    return page_of(request, requests.select_related("dtp", "requester"), window)


@endpoints.post("dtps/{int:id}/publish-requests/decline", response={204: None})
def decline_publish_request(request: Request, id: int, body: Decline = Decline()) -> Status[None]:  # noqa: B008
    """Withdraw your open request for the DTP or, as an admin, reject another person's."""
    asked = publish_requests.request_of(row_for(request, Dtp, id, Action.EDIT))
    publish_requests.decline(request.auth, asked, body.comment)
    return Status(204, None)
