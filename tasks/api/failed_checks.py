"""The checks of a run that have found rows."""

from typing import Literal

from django.http import FileResponse, HttpResponseBase
from ninja import Query
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.exports import RETURNS_ROWS, Format
from tasks.api.lookups import row_for
from tasks.api.paging import Page, Window, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, ResponseModel
from tasks.models import FailedCheck, Run
from tasks.runs.failed_checks import entry_of_check, export_check, rows_of, visible_checks

endpoints = Endpoints("Runs")


class FailedCheckSummary(ResponseModel):
    id: int
    dtp: str
    activity: str
    attempt_id: int
    place: str
    message: str
    severity: Literal["error", "warn"]
    count: int = Field(description="All the rows that the check found.")
    kept: int = Field(description="How many of them can be read and exported.")


class FailedCheckDetail(FailedCheckSummary):
    columns: list[str]
    rows: list[list[str | None]] = Field(description="Each value is PostgreSQL's text for it.")


@endpoints.get("runs/{int:id}/failed-checks", response=Page[FailedCheckSummary])
def list_failed_checks(request: Request, id: int, window: Query[Window]) -> Answer:
    """List the checks that found rows in the latest attempts, apart from attempts whose logs are hidden from you."""
    page = page_of(request, visible_checks(request.auth, row_for(request, Run, id)), window)
    return page | {"items": list(map(entry_of_check, page["items"]))}


@endpoints.get("failed-checks/{int:id}", response=FailedCheckDetail)
def read_failed_check(request: Request, id: int) -> Answer:
    check = row_for(request, FailedCheck, id)
    return {"rows": rows_of(request.auth, check), "columns": [name for name, _ in check.columns]} | entry_of_check(
        check
    )


@endpoints.get("failed-checks/{int:id}/export", openapi_extra=RETURNS_ROWS)
def export_failed_check(request: Request, id: int, format: Format = "csv") -> HttpResponseBase:
    return FileResponse(export_check(request.auth, row_for(request, FailedCheck, id), format), as_attachment=True)
