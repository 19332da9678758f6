"""Operations that plan, start, read and cancel backfills."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Literal

from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.idempotency import Key, start_once
from tasks.api.launching import RunOptions
from tasks.api.lookups import row_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Endpoints
from tasks.api.runs import RunState, RunSummary, summarised
from tasks.api.schema import Answer, Day, Named, ResponseModel, fields_of
from tasks.models import Backfill, Dtp
from tasks.production import backfills
from tasks.production.backfill_resuming import resume_backfill
from workspaces.permissions import Action
from workspaces.spec import Spec

endpoints = Endpoints("Backfills")
Every = Literal["slot", "day", "month"]


class NewBackfill(RunOptions):
    first_day: Day
    last_day: Day
    every: Every | None = Field(default=None, description="By default each slot of the schedule, or else each day.")
    downstream: bool = Field(default=False, description="Also run the DTPs that wait for this one.")

    def to_request(self) -> backfills.BackfillRequest:
        return backfills.BackfillRequest(environment=self.env, **self.model_dump(exclude={"env"}))


class PlannedRun(ResponseModel):
    dtp: Named
    business_date: date
    scheduled_at: datetime


class BackfillPlan(ResponseModel):
    runs: list[PlannedRun]


class BackfillDetail(ResponseModel):
    id: int
    dtp_id: int
    environment: Literal["dev", "prod"]
    first_day: date
    last_day: date
    every: Every
    parameters: dict[str, str]
    only: list[str]
    started_by: Named
    created_at: datetime
    state: RunState = Field(description="Failed means stopped: it continues when the failed run is resumed.")
    progress: dict[str, int] = Field(description="How many of its runs are in each state.")


def described(rows: Sequence[Backfill]) -> list[Answer]:
    counts = backfills.counts_of(rows)
    return [
        fields_of(row, BackfillDetail, state=backfills.state_of(counts[row.pk]), progress=counts[row.pk])
        for row in rows
    ]


@endpoints.get("dtps/{int:id}/backfills", response=Page[BackfillDetail])
def list_backfills(request: Request, id: int, window: Query[Window]) -> Answer:
    """List the DTP's backfills, newest first."""
    page = page_of(request, row_for(request, Dtp, id).backfills.select_related("started_by"), window, newest_first=True)
    return page | {"items": described(page["items"])}


@endpoints.post("dtps/{int:id}/backfills/plan", response=BackfillPlan)
def plan_backfill(request: Request, id: int, body: NewBackfill) -> Answer:
    """List the runs that the backfill would create, in order. Nothing runs."""
    return {"runs": backfills.plan_backfill(request.auth, row_for(request, Dtp, id), body.to_request())}


@endpoints.post("dtps/{int:id}/backfills", response={201: BackfillDetail, 200: BackfillDetail})
def start_backfill(request: Request, id: int, key: Key, body: NewBackfill) -> Status[Answer]:
    """Queue one run for each business date, both ends included. It does not wait for them."""
    dtp = row_for(request, Dtp, id, Action.RUN)
    status, backfill_id = start_once(
        request, key, body, lambda: backfills.start_backfill(request.auth, dtp, body.to_request()).pk
    )
    return Status(status, read_backfill(request, backfill_id))


@endpoints.get("backfills/{int:id}", response=BackfillDetail)
def read_backfill(request: Request, id: int) -> Answer:
    return described([row_for(request, Backfill, id)])[0]


@endpoints.get("backfills/{int:id}/runs", response=Page[RunSummary])
def list_backfill_runs(request: Request, id: int, window: Query[Window], state: RunState | None = None) -> Answer:
    """List the backfill's runs, in the order in which they run."""
    runs = row_for(request, Backfill, id).runs.filter(**given(state=state))
    return page_of(request, summarised(runs), window)


@endpoints.post("backfills/{int:id}/cancel", response=BackfillDetail)
def cancel_backfill(request: Request, id: int) -> Answer:
    """Cancel the backfill. The dates that have succeeded are kept."""
    backfills.cancel_backfill(request.auth, row_for(request, Backfill, id))
    return read_backfill(request, id)


class BackfillResumption(Spec):
    current: bool = Field(default=False, description="Use today's code.")
    keep_results: bool = Field(default=False, description="Go on although inputs of what has succeeded have changed.")


@endpoints.post("backfills/{int:id}/resume", response=BackfillDetail)
def continue_backfill(request: Request, id: int, body: BackfillResumption = BackfillResumption()) -> Answer:  # noqa: B008
    """Run the dates that have failed or were cancelled, in order."""
    resume_backfill(request.auth, row_for(request, Backfill, id), body.current, body.keep_results)
    return read_backfill(request, id)
