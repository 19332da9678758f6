"""Planning, launching, cancelling and resuming."""

from typing import Annotated, Literal, Self

from ninja import Status
from pydantic import Field, model_validator

from tasks.api.auth import Request
from tasks.api.idempotency import Key, start_once
from tasks.api.lookups import row_for
from tasks.api.routing import Endpoints
from tasks.api.runs import RunDetail, read_run
from tasks.api.schema import Answer, Day, Env, Moment, Number, ResponseModel, fields_of
from tasks.models import Dtp, Run, Step
from tasks.planning.explanation import waits, wave_numbers
from tasks.planning.plan import Block
from tasks.runs.cancelling import cancel
from tasks.runs.context import RunContext
from tasks.runs.forecast import forecast
from tasks.runs.launching import Launch, draft_run, launch
from tasks.runs.resuming import resume
from tasks.runs.staleness import StaleResults
from variables.dates import RunTimes
from workspaces.errors import Refusal
from workspaces.permissions import Action
from workspaces.spec import Exact, Spec

endpoints = Endpoints("Runs")


class RunOptions(Spec):
    env: Env = None
    parameters: dict[Exact, Exact] = Field(default={}, max_length=1000)
    only: tuple[Exact, ...] = Field(default=(), description="The codes of the activities to run. Empty: all.")
    force: bool = Field(default=False, description="Run even the activities whose earlier result could be reused.")


class RunRequest(RunOptions):
    date: Day | None = Field(default=None, description="The business date.")
    at: Moment | None = Field(default=None, description="The scheduled time, by default in the workspace's zone.")
    debug: bool = False
    stop_after: Exact = Field(default="", description="A debug run's last activity.")
    engine: Literal["postgresql", "duckdb"] | None = Field(
        default=None, description="The engine that a debug run tries."
    )

    @model_validator(mode="after")
    def check_one_time(self) -> Self:
        if self.date and self.at:
            raise ValueError("Give date or at, but not both.")
        return self

    def launch_of(self, dtp: Dtp) -> Launch:
        zone = dtp.workspace.timezone
        times = RunTimes.at(self.at, zone) if self.at else None
        if self.date:
            times = RunTimes.for_business_date(self.date, zone)
        trigger = Run.Trigger.DEBUG if self.debug else Run.Trigger.MANUAL
        return Launch(
            self.env, times, self.parameters, self.only, trigger, self.stop_after, self.force, self.engine or ""
        )


class ResumeRequest(Spec):
    current: bool = Field(default=False, description="Use the current code and globals.")
    rerun_from: Number | Annotated[list[Number], Field(max_length=1000)] | None = Field(
        default=None, description="One or more attempts to run again, with what follows."
    )
    keep_results: bool = Field(default=False, description="Continue even if inputs of succeeded work have changed.")


class WaitsFor(ResponseModel):
    name: str
    reason: str


class PlannedNode(ResponseModel):
    kind: Literal["activity", "call", "loop"]
    code: str
    level: int
    wave: int = Field(description="Nodes of one wave can run together.")
    waits_for: list[WaitsFor]
    block: int | None = Field(description="The position in `blocks` of what a call or a loop runs.")


class PlannedBlock(ResponseModel):
    dtp: str
    nodes: list[PlannedNode] = Field(description="In list order.")


class PlannedActivity(ResponseModel):
    dtp: str
    code: str
    reused: int | None = Field(description="The run whose result would be kept.")
    reason: str = Field(description="Why the activity would run, if it would not be reused.")


class RunPlan(ResponseModel):
    blocks: list[PlannedBlock] = Field(description="The last one is the DTP's own.")
    activities: list[PlannedActivity] = Field(description="What would be reused if the run started now.")


def planned(block: Block) -> Answer:
    wave_of = wave_numbers(block)
    reasons = waits(block)
    nodes = [
        fields_of(node, PlannedNode, wave=wave_of[position], waits_for=reasons[position])
        for position, node in enumerate(block.nodes)
        if node.kind != "gate"
    ]
    return {"dtp": block.dtp, "nodes": nodes}


@endpoints.post("dtps/{int:id}/plan", response=RunPlan)
def plan_run(request: Request, id: int, body: RunRequest = RunRequest()) -> Answer:  # noqa: B008
    """Return the order that such a run would have, why each activity waits, and what it would reuse. Nothing runs."""
    dtp = row_for(request, Dtp, id)
    run, _ = draft_run(request.auth, dtp, body.launch_of(dtp))
    plan = (context := RunContext(run)).make_plan()
    return {"blocks": [planned(block) for block in plan.blocks], "activities": forecast(context, plan)}


@endpoints.post("dtps/{int:id}/runs", response={201: RunDetail, 200: RunDetail})
def launch_run(request: Request, id: int, key: Key, body: RunRequest = RunRequest()) -> Status[Answer]:  # noqa: B008
    """Queue a run, and return without waiting for it."""
    dtp = row_for(request, Dtp, id, Action.RUN)
    status, run_id = start_once(request, key, body, lambda: launch(request.auth, dtp, body.launch_of(dtp)).pk)
    return Status(status, read_run(request, run_id))


@endpoints.post("runs/{int:id}/cancel", response=RunDetail)
def cancel_run(request: Request, id: int) -> Answer:
    """Ask the run to stop. Its state becomes cancelled once nothing of it runs. One that has ended stays as it is."""
    cancel(request.auth, row_for(request, Run, id))
    return read_run(request, id)


@endpoints.post("runs/{int:id}/resume", response=RunDetail)
def resume_run(request: Request, id: int, body: ResumeRequest = ResumeRequest()) -> Answer:  # noqa: B008
    """Run what has not succeeded, in the same run."""
    run = row_for(request, Run, id, Action.RUN)
    ids = [body.rerun_from] if isinstance(body.rerun_from, int) else body.rerun_from or []
    try:
        resume(request.auth, run, body.current, [row_for(request, Step, each) for each in ids], body.keep_results)
    except StaleResults as stale:
        raise Refusal(f"{stale} Send rerun_from: {ids + [step.pk for step in stale.steps]}, or keep_results.") from None
    return read_run(request, id)
