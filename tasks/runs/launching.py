"""Creating a run."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from tasks.definition.freezing import Summary, on_engine, snapshots_to_run, upstream_dtps
from tasks.models import Dtp, Run, Snapshot
from tasks.runs.permissions import require_run_globals
from tasks.state.runs import add_runs
from variables.dates import RunTimes
from variables.dtp_parameters import check_value
from variables.models import GlobalVariable
from workspaces import audit
from workspaces.errors import Refusal, suggestion
from workspaces.models import User
from workspaces.permissions import Action, require


@dataclass(frozen=True)
class Launch:
    """A request to launch a run. Every field is optional."""

    environment: str | None = None
    times: RunTimes | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    only: Collection[str] = ()
    trigger: str = Run.Trigger.MANUAL
    stop_after: str = ""
    force: bool = False
    """Whether to run even the activities whose earlier result could be reused."""
    engine: str = ""
    """For a debug run, the engine that the chosen activities use in place of their own."""


def launch(actor: User, dtp: Dtp, request: Launch) -> Run:
    """Freeze the DTP and queue a run of it. Do not wait for the run."""
    with audit.recording_refusals(actor, "run.refuse", dtp, dtp.workspace):
        run = checked_run(actor, dtp, request)
    queue_runs([run])
    return run


def checked_run(actor: User, dtp: Dtp, request: Launch) -> Run:
    """Build an unsaved run, and raise unless the actor may start it."""
    require(actor, Action.EDIT if request.trigger == Run.Trigger.DEBUG else Action.RUN, dtp)
    run, snapshots = draft_run(actor, dtp, request)
    # Nobody would see the refusal of a scheduled launch, so the run is created and then fails visibly.
    if request.trigger != Run.Trigger.SCHEDULE:
        check_parameters(dtp.code, next(iter(snapshots.values())).summary, request.parameters)
        require_run_globals(run, snapshots)
    return run


def at_times(run: Run, times: RunTimes) -> Run:
    """Return a copy of an unsaved run for another date."""
    other = copy(run)
    other.scheduled_at, other.business_date = times.scheduled, times.business.date()
    return other


@transaction.atomic(savepoint=False)
def queue_runs(runs: Sequence[Run]) -> None:
    """Save the runs, queue them in this order, and record their launch in the audit log."""
    add_runs(runs)
    audit.record_all(
        (
            run.started_by,
            "run.launch",
            f"run {run.pk} of {run.dtp}",
            run.workspace,
            f"{run.trigger}, {run.business_date}",
        )
        for run in runs
    )


def draft_run(actor: User, dtp: Dtp, request: Launch) -> tuple[Run, dict[str, Snapshot]]:
    """Return the run that a launch would make, unsaved, and its snapshots. Plans and previews start from it."""
    workspace, is_debug = dtp.workspace, request.trigger == Run.Trigger.DEBUG
    environment = workspace.environment(request.environment)
    is_published = environment != workspace.editing_environment
    if is_debug and is_published:
        raise Refusal("Debug runs work in development. Leave the environment out.")
    if request.stop_after and not is_debug:
        raise Refusal("Only a debug run can stop after an activity. Choose the activities to run instead.")
    if request.engine and not is_debug:
        raise Refusal("Only a debug run can try another engine. To keep using one, make it the activity's Engine.")
    snapshots = snapshots_to_run(dtp, environment)
    activities = next(iter(snapshots.values())).summary["activities"]
    for code in [*request.only, *filter(None, [request.stop_after])]:
        if code not in activities:
            raise Refusal(f"{dtp} has no activity {code}.{suggestion(code, activities)}")
    if request.engine:
        snapshots[dtp.code] = on_engine(snapshots[dtp.code], request.engine, request.only or activities)
    times = request.times or RunTimes.at(timezone.now().replace(microsecond=0), workspace.timezone)
    awaited = sorted(upstream_dtps(snapshots)) if request.trigger == Run.Trigger.SCHEDULE else []
    run = Run(
        workspace=workspace,
        dtp=dtp,
        environment=environment,
        trigger=request.trigger,
        started_by=actor,
        snapshots={code: snapshot.pk for code, snapshot in snapshots.items()},
        version=dtp.live_version.number if is_published and dtp.live_version else None,
        parameters=dict(request.parameters),
        only=list(dict.fromkeys(request.only)),
        stop_after=request.stop_after,
        force=request.force,
        timezone=workspace.timezone,
        calendar_id=workspace.calendar_id,
        scheduled_at=times.scheduled,
        business_date=times.business.date(),
        frozen_at=timezone.now(),
        awaited_dtps=awaited,
        is_held=bool(awaited),
    )
    return run, snapshots


def check_parameters(dtp: str, summary: Summary, given: Mapping[str, str]) -> None:
    declared = summary["parameters"]
    for name, text in given.items():
        if name in declared:
            check_value(name, text, declared[name].get("type", "text"), declared[name].get("choices", ()))
        elif name == "bizdate" or GlobalVariable.objects.filter(name=name).exists():
            raise Refusal(f"{name} is a global, which cannot be changed at launch. {dtp} has no such parameter.")
        else:
            hint = suggestion(name, declared) or f" It has: {', '.join(declared) or 'none'}."
            raise Refusal(f"{dtp} has no parameter {name}.{hint}")
    for name, spec in declared.items():
        if name not in given and spec.get("default") is None:
            raise Refusal(f"The parameter {name} of {dtp} has no default. Give it a value.")
