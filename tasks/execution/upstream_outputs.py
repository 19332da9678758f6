"""The value of a Cross-node parameter: from this run, from the upstream's history, or its default."""

import json
from collections.abc import Mapping
from datetime import timedelta

from django.conf import settings
from django.db.models import Func, Q, QuerySet

from tasks.definition.freezing import snapshots_to_run
from tasks.execution.context import RunContext, definition_of
from tasks.execution.frames import Frame
from tasks.models import Dtp, Run, Step
from tasks.runs.same_slot import has_several_slots
from variables.scope import Variable
from variables.spec import OutputSpec
from workspaces.errors import Refusal
from workspaces.phrases import listed
from workspaces.prepared import fetch

DtpParameters = Mapping[str, tuple[str, bool]]

# Passes run in order, so the latest attempt in this call of the DTP is the right one.
IN_THIS_CALL = """
    select state, record, globals_used from tasks_step as step
    where run_id = %s and code = %s and kind <> 'loop' and not superseded and (
        parent_id = %s or (select kind = 'loop' and parent_id = %s from tasks_step where id = step.parent_id)
    )
    order by id desc limit 1
"""


class NoOutput(Refusal):
    """The upstream gave no value, and there is no default."""


def upstream_output(context: RunContext, frame: Frame, source: str, output: str, used: DtpParameters) -> Variable:
    own = frame.dtps[0]
    dtp, _, code = source.rpartition("/")
    origin, warning, run_id = f"output {output} of {source}", "", None
    if not dtp and code in own.codes:
        step = attempt_in_run(context.run, own, code)
    elif step := attempt_in_history(context.run, dtp or own.block.dtp, code, used):
        origin, run_id = f"{origin}, from run {step.run_id} for {step.run.business_date}", step.run_id
    else:
        warning = f"{source} has no successful run in the {settings.LOOKBACK_DAYS} days up to this one"
    value = (step.record or {}).get("outputs", {}).get(output) if step else None
    if step and value is not None:
        return Variable(value, origin, tuple(step.globals_used), run=run_id)
    if step and (former := former_outputs(context, dtp or own.block.dtp, code, step, output)):
        raise NoOutput(
            f"{source} assigned {listed(former)} when it last ran, but its outputs have been renamed or removed "
            f"since, so it has no value for {output}. Run {source} again for this date."
        )
    default = declared_output(context, dtp or own.block.dtp, code, output).default
    if default is None:
        cause = warning or f"{source} {'was skipped' if step and step.state == 'skipped' else 'assigned nothing'}"
        raise NoOutput(f"{cause}, and its output {output} has no default. Give it one.")
    return Variable(
        default, f"default of {origin}", run=run_id, warning=warning and f"{warning}: {output} took its default."
    )


def attempt_in_run(run: Run, dtp_frame: Frame, code: str) -> Step | None:
    for state, record, used in fetch(IN_THIS_CALL, [run.pk, code, dtp_frame.step_id, dtp_frame.step_id]):
        return Step(state=state, record=record and json.loads(record), globals_used=used)
    return None


def history(run: Run, dtp: str, code: str) -> QuerySet[Step]:
    """The attempts that the look-back may choose from, best first. The run need not be saved."""
    earliest = run.business_date - timedelta(days=settings.LOOKBACK_DAYS)
    counts = Q(state=Step.State.SUCCEEDED)
    if dtp not in run.snapshots:
        # Another DTP's run of the same date is this run's upstream, and a skipped upstream gives its default.
        counts |= Q(state=Step.State.SKIPPED, run__business_date=run.business_date)
    steps = Step.objects.filter(
        counts,
        run__workspace_id=run.workspace_id,
        run__environment=run.environment,
        run__business_date__range=(earliest, run.business_date),
        code=code,
        dtp=dtp,
        kind=Step.Kind.ACTIVITY,
    )
    return (
        steps.exclude(run__trigger=Run.Trigger.DEBUG)
        .select_related("run")
        .order_by("-run__business_date", "-finished_at")
    )


def attempt_in_history(run: Run, dtp: str, code: str, used: DtpParameters) -> Step | None:
    def agrees(step: Step) -> bool:
        # Defaults may differ, as a date does from day to day. A value that somebody chose may not.
        theirs = (step.record or {}).get("dtp_parameters", {})
        return all(
            theirs[name][0] == value or not (chosen or theirs[name][1])
            for name, (value, chosen) in used.items()
            if name in theirs
        )

    def first(steps: QuerySet[Step]) -> Step | None:
        return next(filter(agrees, steps.iterator(chunk_size=20)), None)

    steps = history(run, dtp, code)
    # They are read afresh, as a worker may have known the run since before it joined the queue.
    waited_for = Run.objects.filter(pk=run.pk).values(id_=Func("upstream_runs", function="unnest"))
    if run.pk and (step := first(steps.filter(run__in=waited_for, run__dtp__code=dtp))):
        return step
    latest = first(steps)
    if latest and latest.run.business_date == run.business_date and has_several_slots(latest.run):
        # The latest attempt could belong to any slot. Take the one that a scheduled run would have waited for.
        same_day = steps.filter(run__business_date=run.business_date)
        earlier = same_day.filter(run__scheduled_at__lte=run.scheduled_at)
        return first(earlier.order_by("-run__scheduled_at", "-finished_at")) or first(
            same_day.order_by("run__scheduled_at", "-finished_at")
        )
    return latest


def former_outputs(context: RunContext, dtp: str, code: str, step: Step, output: str) -> list[str]:
    """The outputs that the attempt assigned and that may have been renamed to this one since."""
    if step.pk and dtp in step.run.snapshots and output in declared_outputs(RunContext(step.run), dtp, code):
        return []
    declared = declared_outputs(context, dtp, code)
    return [name for name in (step.record or {}).get("outputs", {}) if name not in declared]


def declared_output(context: RunContext, dtp: str, code: str, output: str) -> OutputSpec:
    return declared_outputs(context, dtp, code).get(output) or OutputSpec()


def declared_outputs(context: RunContext, dtp: str, code: str) -> Mapping[str, OutputSpec]:
    if dtp in context.run.snapshots:
        activity = context.definition(dtp).activities.get(code)
    else:
        other = Dtp.objects.filter(workspace_id=context.run.workspace_id, code=dtp).first()
        activity = (
            definition_of(snapshots_to_run(other, context.run.environment)[dtp].pk).activities.get(code)
            if other
            else None
        )
    return activity.outputs if activity else {}
