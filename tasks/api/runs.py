"""Reading runs. All that an attempt recorded passes through `redact`."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Literal

from django.db.models import QuerySet
from ninja import Query
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Next, Page, Window, given, link, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Day, Env, Named, Number, ResponseModel, fields_of
from tasks.models import Run, Step
from tasks.runs.report import entry_of, latest_attempts, passes_of, progress_of, redact, run_heading

endpoints = Endpoints("Runs")
RunState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class RunSummary(ResponseModel):
    id: int
    workspace: Named
    dtp: Named
    dtp_id: int
    environment: Literal["dev", "prod"]
    state: RunState
    has_warnings: bool = Field(description="It succeeded, but a check with the severity warn found rows.")
    trigger: Run.Trigger
    started_by: Named
    business_date: date
    scheduled_at: datetime
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class RunDetail(RunSummary):
    version: int | None = Field(description="The published version, in Dev-Prod production.")
    parameters: dict[str, str] = Field(description="As given at launch.")
    only: list[str]
    force: bool = Field(description="The run reuses no earlier result.")
    error: str | None
    waiting: str | None = Field(description="What the run is waiting for.")
    progress: dict[str, int] = Field(description="How many of its activities are in each state.")


class RunFilter(BaseModel):
    dtp: str | None = Field(default=None, description="A code.")
    state: RunState | None = None
    date: Day | None = Field(default=None, description="The business date.")
    env: Env = Field(default=None, description="By default, both.")


class UsedValue(ResponseModel):
    value: str
    origin: str
    run: int | None = Field(default=None, description="The earlier run that provided the value.")


class AttemptSummary(ResponseModel):
    id: int
    dtp: str
    code: str
    pass_: int | None = Field(alias="pass")
    attempt: int
    state: Literal["queued", "running", "succeeded", "skipped", "failed", "cancelled", "not_run"]
    started: datetime | None
    finished: datetime | None
    error: str | None
    parameters: dict[str, UsedValue]
    outputs: dict[str, str]
    rows: dict[str, int]
    warnings: list[str]
    reused: int | None = Field(description="The run whose result was kept, if the activity did not run again.")


class AttemptDetail(AttemptSummary):
    run_id: int
    variables: list[dict[str, str]]
    code_as_run: dict[str, str]


class LogPage(ResponseModel):
    text: str
    hidden: bool = Field(description="The attempt used a controlled variable that you may not use.")
    after: int = Field(description="Pass it back to get what follows, also while the log still grows.")
    next: Next


class LogWindow(BaseModel):
    after: Number = 0
    limit: int = Field(default=20, ge=1, le=100, description="Pieces, each of up to 64,000 characters.")


def summarised(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.prefetch_related("workspace", "dtp", "started_by").defer("snapshots", "parameters")


def entries(request: Request, run: Run, steps: Sequence[Step]) -> list[Answer]:
    redact(request.auth, run, steps)
    passes = passes_of(with_ancestors(steps))
    return [entry_of(step, passes.get(step.pk)) | {"id": step.pk, "run_id": run.pk} for step in steps]


def with_ancestors(steps: Sequence[Step]) -> list[Step]:
    found = {step.pk: step for step in steps}
    while missing := {step.parent_id for step in found.values() if step.parent_id} - found.keys():
        if not (parents := Step.objects.only("parent", "kind", "pass_number").in_bulk(missing)):
            break
        found |= parents
    return list(found.values())


@endpoints.get("workspaces/{slug:workspace}/runs", response=Page[RunSummary])
def list_runs(request: Request, workspace: str, window: Query[Window], wanted: Query[RunFilter]) -> Answer:
    """List the workspace's runs, newest first."""
    filters = given(dtp__code=wanted.dtp, state=wanted.state, business_date=wanted.date, environment=wanted.env)
    runs = workspace_for(request, workspace).runs.filter(test__isnull=True, **filters)
    return page_of(request, summarised(runs), window, newest_first=True)


@endpoints.get("runs/{int:id}", response=RunDetail)
def read_run(request: Request, id: int) -> Answer:
    run = row_for(request, Run, id)
    return fields_of(run, RunDetail, **run_heading(request.auth, run), progress=progress_of(run))


@endpoints.get("runs/{int:id}/attempts", response=Page[AttemptSummary])
def list_attempts(request: Request, id: int, window: Query[Window], code: str | None = None) -> Answer:
    """List the latest attempt of each activity and pass, in called DTPs too. They appear as the run reaches them."""
    run = row_for(request, Run, id)
    page = page_of(request, latest_attempts(run).filter(**given(code=code)), window)
    return page | {"items": entries(request, run, page["items"])}


@endpoints.get("attempts/{int:id}", response=AttemptDetail)
def read_attempt(request: Request, id: int) -> Answer:
    step = row_for(request, Step, id)
    return entries(request, step.run, [step])[0]


@endpoints.get("attempts/{int:id}/log", response=LogPage)
def read_log(request: Request, id: int, window: Query[LogWindow]) -> Answer:
    step = row_for(request, Step, id)
    found = list(step.log_chunks.filter(pk__gt=window.after).order_by("pk")[: window.limit + 1])
    # A running attempt records its globals before it logs, so they are read after the log.
    step.refresh_from_db(fields=["globals_used"])
    if redact(request.auth, step.run, [step]):
        return {"text": "", "hidden": True, "after": window.after, "next": None}
    chunks = found[: window.limit]
    after = chunks[-1].pk if chunks else window.after
    following = link(request, "after", after) if len(found) > len(chunks) else None
    return {"text": "".join(chunk.text for chunk in chunks), "hidden": False, "after": after, "next": following}
