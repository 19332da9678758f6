"""Trying an activity on DuckDB: a debug run there, and a baseline on PostgreSQL to compare it with."""

from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction

from tasks.debug.comparing import Comparison, compare
from tasks.debug.copies import partition_of
from tasks.engines.names import DUCKDB, POSTGRESQL
from tasks.models import Dtp, Run, Step
from tasks.runs.context import definition_of
from tasks.runs.launching import Launch, launch
from tasks.runs.report import redact
from tasks.schema.code import operations_of
from variables.dates import RunTimes
from workspaces.datasets.browsing import Selection
from workspaces.errors import NotFound, Refusal
from workspaces.models import User
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.versions import current_versions


def could_try(run: Run, step: Step) -> bool:
    """Return whether the step ran a query on PostgreSQL that DuckDB could run instead."""
    if step.kind != Step.Kind.ACTIVITY or step.dtp not in run.snapshots or not step.started_at:
        return False
    definition = definition_of(run.snapshots[step.dtp])
    activity = definition.activities.get(step.code)
    if activity is None or activity.engine != POSTGRESQL:
        return False
    return any(operation.runs_on_engine for operation in operations_of(activity, definition.frozen.templates))


@transaction.atomic
def start_trial(actor: User, step: Step) -> tuple[Run, Run]:
    """Launch the step's activity on DuckDB, with today's code. Return that run and its baseline.

    The baseline is the step's own run if a second debug run, on PostgreSQL, could only repeat it.
    """
    run = step.run
    if not could_try(run, step):
        raise Refusal(f"{step} did not run an insert, a merge or a check on PostgreSQL, so there is nothing to try.")
    is_own = step.dtp == next(iter(run.snapshots))
    if not (dtp := run.dtp if is_own else Dtp.objects.filter(workspace=run.workspace, code=step.dtp).first()):
        raise Refusal(f"The DTP {step.dtp} no longer exists.")
    if redact(actor, run, [step]):
        raise Refusal(f"{step} used a global variable for which {actor} lacks permission. Request the permission.")
    used = {
        name: value for name, (value, is_chosen) in (step.record or {}).get("dtp_parameters", {}).items() if is_chosen
    }
    times = RunTimes.at(run.scheduled_at, run.timezone)
    request = Launch(None, times, run.parameters if is_own else used, [step.code], Run.Trigger.DEBUG, engine=POSTGRESQL)
    trial = launch(actor, dtp, replace(request, engine=DUCKDB))
    dtp.refresh_from_db(fields=["snapshot"])
    activity = definition_of(run.snapshots[step.dtp]).activities[step.code]
    is_same = is_own and run.snapshots[step.dtp] == dtp.snapshot_id and run.environment == trial.environment
    is_same = is_same and not run.is_debug and not activity.loop and (activity.empty or not activity.target)
    return trial, run if is_same and is_current(step) else launch(actor, dtp, request)


def is_current(step: Step) -> bool:
    """Return whether the step did its work, and nothing that it read or wrote has changed since."""
    if step.state != Step.State.SUCCEEDED or step.superseded or step.reused_run:
        return False
    versions = (step.record or {}).get("versions", {})
    with connect_as_owner() as owner:
        return all(
            parts.items() <= current_versions(owner, *table.split(".", 1)).items()
            for table, parts in (versions.get("read", {}) | versions.get("written", {})).items()
        )


@dataclass(frozen=True)
class Side:
    """What one engine has made of the activity, in all its passes."""

    run: Run
    state: str
    seconds: float | None
    copying_seconds: float
    error: str

    @classmethod
    def of(cls, reader: User, run: Run, code: str) -> "Side":
        found = run.steps.filter(kind=Step.Kind.ACTIVITY, code=code, dtp=next(iter(run.snapshots)), superseded=False)
        steps = list(found.exclude(started_at=None).order_by("id")[:1000])
        redact(reader, run, steps)
        times = [each.finished_at - each.started_at for each in steps if each.started_at and each.finished_at]
        # A baseline's run may have failed elsewhere.
        state = run.state if run.is_debug or not steps else steps[-1].state
        records: list[Any] = [each.record or {} for each in steps]
        return cls(
            run,
            state,
            sum(each.total_seconds() for each in times) if state == Step.State.SUCCEEDED and times else None,
            sum(record.get("copying_seconds", 0) for record in records),
            next((each.error for each in steps if each.error), ""),
        )


@dataclass(frozen=True)
class Trial:
    code: str
    target: str | None
    duckdb: Side
    postgresql: Side

    @classmethod
    def of(cls, reader: User, run: Run, baseline: Run) -> "Trial":
        activities = definition_of(next(iter(run.snapshots.values()))).activities
        activity = activities.get(run.only[0]) if run.is_debug and len(run.only) == 1 else None
        if not activity or activity.engine != DUCKDB or baseline.dtp_id != run.dtp_id:
            raise NotFound(f"Run {run} did not try an activity of run {baseline} on DuckDB.")
        sides = (Side.of(reader, each, activity.code) for each in (run, baseline))
        return cls(activity.code, activity.target, *sides)

    @property
    def has_succeeded(self) -> bool:
        return self.duckdb.state == self.postgresql.state == Step.State.SUCCEEDED

    def comparison(self, reader: User) -> Comparison:
        """Compare the target's rows after DuckDB with those after PostgreSQL."""
        baseline = self.postgresql.run
        if not baseline.is_debug and not all(map(is_current, baseline.steps.filter(code=self.code, superseded=False))):
            raise Refusal(f"The datasets have changed since run {baseline}, so the rows cannot be compared. Try again.")
        other = partition_of(reader, baseline) if baseline.is_debug else None
        return compare(partition_of(reader, self.duckdb.run), self.target or "", None, Selection(), other)
