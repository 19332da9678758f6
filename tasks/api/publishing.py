"""Publishing in a Dev-Prod workspace."""

from datetime import datetime

from ninja import Query
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Operations
from tasks.api.schema import Answer, Named, Report, Shown, fields_of, warnings_of
from tasks.models import Dtp, Version
from tasks.production import publishing
from tasks.production.releases import Release
from workspaces.permissions import Action
from workspaces.spec import DatasetCode, Exact, Label, Spec

operations = Operations("Publishing")


class Consent(Spec):
    allow_data_loss: bool = Field(default=False, description="Drop or convert production's values.")
    allow_breaking: bool = Field(default=False, description="Even if other live versions may fail.")


class Publication(Consent):
    note: Exact = Field(default="", max_length=publishing.MAX_NOTE)
    renames: dict[DatasetCode, dict[Label, Label]] = Field(default={}, description="Old names of columns to new.")
    fingerprint: Exact | None = Field(default=None, description="Of the release that you reviewed.")


class NextRelease(Report):
    problems: list[str] = Field(description="These stop a publish.")
    breakages: list[str] = Field(description="These need allow_breaking.")
    fingerprint: str


class VersionDetail(Shown):
    id: int
    number: int
    note: str
    published_by: Named
    published_at: datetime
    is_live: bool


class Published(Report, VersionDetail):
    pass


def changes_of(release: Release) -> list[str]:
    return [*(f"{change.kind} {change.code}" for change in release.changes), *release.dataset_changes]


def published(version: Version, release: Release) -> Answer:
    return fields_of(version, VersionDetail, is_live=True) | {"changes": changes_of(release)}


@operations.get("dtps/{int:id}/release", response=NextRelease)
def review_release(request: Request, id: int) -> Answer:
    """What publishing would change, and what is in its way."""
    release = publishing.next_release(row_for(request, Dtp, id))
    return fields_of(release, NextRelease, changes=changes_of(release), **warnings_of(publishing.warnings_of(release)))


@operations.post("dtps/{int:id}/publish", response=Published)
def publish_dtp(request: Request, id: int, body: Publication = Publication()) -> Answer:  # noqa: B008
    """Make what is saved in development the version that production runs. With nothing new, no version is made."""
    dtp = row_for(request, Dtp, id, Action.ADMINISTER)
    consent = publishing.Consent(body.allow_data_loss, body.allow_breaking, body.renames, body.fingerprint)
    version, release = publishing.publish(request.auth, dtp, body.note, consent)
    return published(version, release) | warnings_of(publishing.warnings_of(release))


@operations.get("dtps/{int:id}/versions", response=Page[VersionDetail])
def list_versions(request: Request, id: int, window: Query[Window]) -> Answer:
    """Newest first."""
    dtp = row_for(request, Dtp, id)
    page = page_of(request, dtp.versions.select_related("published_by").defer("datasets"), window, newest_first=True)
    items = [fields_of(each, VersionDetail, is_live=each.pk == dtp.live_version_id) for each in page["items"]]
    return page | {"items": items}


@operations.post("versions/{int:id}/go-back", response=Published)
def go_back(request: Request, id: int, body: Consent = Consent()) -> Answer:  # noqa: B008
    """Make an earlier version live again. No column is dropped."""
    version = row_for(request, Version, id, Action.ADMINISTER)
    consent = publishing.Consent(body.allow_data_loss, body.allow_breaking)
    return published(version, publishing.go_back(request.auth, version, consent))
