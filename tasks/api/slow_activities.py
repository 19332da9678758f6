"""Help with a slow activity: its query plans, and trying it on DuckDB."""

from typing import Literal

from ninja import Query, Status
from pydantic import BaseModel, Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for
from tasks.api.routing import Endpoints
from tasks.api.rows import Rows, rows_of
from tasks.api.schema import Answer, Number, ResponseModel, fields_of
from tasks.debug.step_plans import plans_for
from tasks.debug.trials import Trial, start_trial
from tasks.models import Run, Step
from tasks.runs.query_plans import MAX_STATEMENTS, PlannedStatement
from workspaces.errors import NotFound, Refusal
from workspaces.permissions import Action

endpoints = Endpoints("Runs")


class PlanLine(ResponseModel):
    depth: int = Field(description="A line gets its rows from the deeper lines that follow it.")
    action: str
    kind: str = Field(description="The engine's own name for it.")
    details: list[str]
    rows: int | None
    repeats: int
    share: float
    is_costliest: bool


class SuggestedIndex(ResponseModel):
    dataset: str
    columns: list[str]


class StatementPlan(ResponseModel):
    place: str
    engine: str
    can_be_measured: bool
    problem: str = Field(description="Why it has no plan.")
    lines: list[PlanLine] = []
    shares_of: Literal["cost", "time", "rows", ""] = ""
    seconds: float | None = Field(default=None, description="Only if it was measured.")
    missing_indexes: list[SuggestedIndex] = []


class QueryPlans(ResponseModel):
    statements: list[StatementPlan]


class Measured(BaseModel):
    statement: int = Field(default=0, ge=0, lt=MAX_STATEMENTS, description="Its position among the plans, from 0.")


class TrialSide(ResponseModel):
    run_id: int
    state: str
    seconds: float | None
    copying_seconds: float = Field(description="The part of the time that columnar copies took.")
    error: str


class FirstDifferences(Rows):
    kind: Literal["added", "removed", "changed", ""] = Field(description="A changed row has DuckDB's values first.")


class TrialResult(ResponseModel):
    activity: str
    target: str | None
    duckdb: TrialSide
    postgresql: TrialSide
    is_equal: bool | None = Field(default=None, description="Known once both have succeeded, if there is a target.")
    differences: dict[str, int] = Field(default={}, description="The rows that DuckDB adds, removes and changes.")
    first_differences: FirstDifferences | None = None
    problem: str = Field(default="", description="Why the rows cannot be compared.")


def plan_entry(statement: PlannedStatement) -> Answer:
    entry = {name: getattr(statement, name) for name in ("place", "engine", "can_be_measured", "problem")}
    if not (plan := statement.plan):
        return entry
    indexes = [{"dataset": each.dataset.partition("$")[0], "columns": each.columns} for each in plan.missing_indexes]
    return fields_of(plan, StatementPlan, **entry, lines=plan.nodes, missing_indexes=indexes)


@endpoints.get("attempts/{int:id}/query-plans", response=QueryPlans)
def read_query_plans(request: Request, id: int) -> Answer:
    """Show how each engine would run the attempt's statements on today's rows."""
    return {"statements": list(map(plan_entry, plans_for(request.auth, row_for(request, Step, id))))}


@endpoints.post("attempts/{int:id}/query-plans/measure", response=StatementPlan)
def measure_query_plan(request: Request, id: int, wanted: Query[Measured]) -> Answer:
    """Run one query for up to 30 seconds, without changing anything, and return its plan with the real figures."""
    statements = plans_for(request.auth, row_for(request, Step, id), wanted.statement)
    if wanted.statement >= len(statements):
        raise NotFound(f"The attempt has no statement {wanted.statement}. List its query plans to see them all.")
    if not (statement := statements[wanted.statement]).can_be_measured:
        raise Refusal(f"{statement.place.capitalize()} may change something, so you cannot measure it.")
    return plan_entry(statement)


@endpoints.post("attempts/{int:id}/trials", response={201: TrialResult})
def try_on_duckdb(request: Request, id: int) -> Status[Answer]:
    """Start a debug run of the activity on DuckDB, and if necessary one on PostgreSQL. Do not wait for them."""
    run, baseline = start_trial(request.auth, row_for(request, Step, id, Action.EDIT))
    return Status(201, read_trial(request, run.pk, baseline.pk))


@endpoints.get("runs/{int:id}/trial", response=TrialResult)
def read_trial(request: Request, id: int, baseline: Number) -> Answer:
    """Compare a trial's run on DuckDB with its `baseline`, the run on PostgreSQL."""
    trial = Trial.of(request.auth, row_for(request, Run, id, Action.EDIT), row_for(request, Run, baseline))
    sides = {"duckdb": trial.duckdb, "postgresql": trial.postgresql}
    answer: Answer = {name: fields_of(side, TrialSide, run_id=side.run.pk) for name, side in sides.items()}
    if trial.has_succeeded and trial.target:
        try:
            found = trial.comparison(request.auth)
        except Refusal as refusal:
            answer["problem"] = str(refusal)
        else:
            answer |= {"is_equal": not any(found.counts.values()), "differences": found.counts}
            answer["first_differences"] = rows_of(found.sample) | {"kind": found.kind}
    return answer | {"activity": trial.code, "target": trial.target}
