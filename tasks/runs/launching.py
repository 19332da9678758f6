"""Creating a run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from tasks.definition.freezing import Summary, snapshots_to_run
from tasks.execution.dispatch import wake
from tasks.models import Dtp, Run, Snapshot, Step
from tasks.runs.permissions import require_run_globals
from tasks.runs.turn import reserve_turn
from variables.dates import RunTimes
from variables.dtp_parameters import check_value
from variables.models import GlobalVariable
from workspaces import audit
from workspaces.errors import Refusal, suggestion
from workspaces.models import User
from workspaces.permissions import Action, require


@dataclass(frozen=True)
class Launch:
    """What someone asks for. All of it is optional."""

    environment: str | None = None
    times: RunTimes | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    only: Collection[str] = ()
    trigger: str = Run.Trigger.MANUAL
    stop_after: str = ""
    previous: Run | None = None


def launch(actor: User, dtp: Dtp, wish: Launch) -> Run:
    """Freeze the DTP and queue a run of it. It returns at once."""
    require(actor, Action.EDIT if wish.trigger == Run.Trigger.DEBUG else Action.RUN, dtp)
    run, snapshots = draft_run(actor, dtp, wish)
    # Nobody is there to hear a schedule's refusal, so its run is made, and fails where people will see it.
    if wish.trigger != Run.Trigger.SCHEDULE:
        check_parameters(dtp.code, next(iter(snapshots.values())).summary, wish.parameters)
        require_run_globals(run, snapshots)
    with transaction.atomic(savepoint=False):
        run.save()
        audit.record(
            actor, "run.launch", f"run {run.pk} of {dtp}", dtp.workspace, f"{run.trigger}, {run.business_date}"
        )
        # A run that follows an unfinished one costs nothing until that one wakes it.
        is_parked = bool(
            wish.previous and Run.objects.select_for_update().get(pk=wish.previous.pk).state != "succeeded"
        )
        state = Step.State.WAITING if is_parked else Step.State.READY
        Step.objects.create(run=run, kind=Step.Kind.ROOT, dtp=dtp.code, code="", state=state)
        if not run.is_held:
            reserve_turn(run)
        if not is_parked:
            wake(run.pk)
    return run


def draft_run(actor: User, dtp: Dtp, wish: Launch) -> tuple[Run, dict[str, Snapshot]]:
    """The run that a launch would make, unsaved, and its snapshots. Plans and previews start from it."""
    workspace, is_debug = dtp.workspace, wish.trigger == Run.Trigger.DEBUG
    environment = workspace.environment(wish.environment)
    is_published = environment != workspace.editing_environment
    if is_debug and is_published:
        raise Refusal("Debug runs work in development. Leave the environment out.")
    if wish.stop_after and not is_debug:
        raise Refusal("Only a debug run can stop after an activity. Choose the activities to run instead.")
    snapshots = snapshots_to_run(dtp, environment)
    activities = next(iter(snapshots.values())).summary["activities"]
    for code in [*wish.only, *filter(None, [wish.stop_after])]:
        if code not in activities:
            raise Refusal(f"{dtp} has no activity {code}.{suggestion(code, activities)}")
    times = wish.times or RunTimes.at(timezone.now().replace(microsecond=0), workspace.timezone)
    upstream = {code for each in activities.values() for code in each.get("upstream_dtps", ())}
    awaited = sorted(upstream) if wish.trigger == Run.Trigger.SCHEDULE else []
    run = Run(
        workspace=workspace,
        dtp=dtp,
        environment=environment,
        trigger=wish.trigger,
        started_by=actor,
        snapshots={code: snapshot.pk for code, snapshot in snapshots.items()},
        version=dtp.live_version.number if is_published and dtp.live_version else None,
        parameters=dict(wish.parameters),
        only=list(dict.fromkeys(wish.only)),
        stop_after=wish.stop_after,
        timezone=workspace.timezone,
        scheduled_at=times.scheduled,
        business_date=times.business.date(),
        frozen_at=timezone.now(),
        previous=wish.previous,
        awaited_dtps=awaited,
        is_held=bool(awaited or wish.previous),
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
