"""The files that runs have exported, and where files may be mailed."""

from datetime import datetime
from typing import Literal

from django.http import HttpResponseBase
from ninja import Query
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.bodies import returns_file
from tasks.api.lookups import row_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, ResponseModel
from tasks.models import Run, RunFile
from tasks.runs.files import content_to_download, file_entries, visible_files
from workspaces.accounts.recipients import MAX_DOMAINS, allowed_domains, set_allowed_domains
from workspaces.permissions import require_system_administrator
from workspaces.spec import Exact, Spec
from workspaces.web.files.exports import stored_download

endpoints = Endpoints("Runs")


class DeliveryDetail(ResponseModel):
    store: str | None
    recipient: str | None
    state: Literal["pending", "delivered", "failed", "withheld", "stopped"] = Field(
        description="withheld: left out on purpose, as in a debug run. stopped: the run ended first."
    )
    note: str | None = Field(description="The latest error, or why it is withheld.")
    delivered: datetime | None


class RunFileDetail(ResponseModel):
    id: int
    path: str
    dtp: str
    activity: str
    attempt_id: int
    superseded: bool = Field(description="Its activity has run again since.")
    size: int
    rows: int
    sha256: str
    deliveries: list[DeliveryDetail]


class MailDomains(Spec):
    domains: list[Exact] = Field(max_length=MAX_DOMAINS)


@endpoints.get("runs/{int:id}/files", response=Page[RunFileDetail])
def list_run_files(request: Request, id: int, window: Query[Window]) -> Answer:
    """List the files that the run has exported, apart from those of attempts whose logs are hidden from you."""
    run = row_for(request, Run, id)
    page = page_of(request, visible_files(request.auth, run), window)
    return page | {"items": file_entries(run, page["items"])}


@endpoints.get("run-files/{int:id}/content", openapi_extra=returns_file("*/*"))
def download_run_file(request: Request, id: int) -> HttpResponseBase:
    return stored_download(content_to_download(request.auth, row_for(request, RunFile, id)))


@endpoints.get("mail-domains", response=MailDomains)
def read_mail_domains(request: Request) -> Answer:
    """Return the domains to which exports may be mailed, besides the addresses of a workspace's members."""
    require_system_administrator(request.auth, "see the domains that files may be mailed to")
    return {"domains": allowed_domains()}


@endpoints.put("mail-domains", response=MailDomains)
def save_mail_domains(request: Request, body: MailDomains) -> Answer:
    set_allowed_domains(request.auth, body.domains)
    return {"domains": allowed_domains()}
