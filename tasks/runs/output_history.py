"""The look-back: finding the earlier attempt whose outputs replace those of an upstream that is not in the run."""

from collections.abc import Mapping
from datetime import timedelta

from django.conf import settings
from django.db.models import Func, Q, QuerySet

from tasks.definition.freezing import snapshots_to_run
from tasks.models import Dtp, Run, Step
from tasks.runs.context import RunContext, definition_of
from tasks.state.same_slot import has_several_slots
from variables.spec import OutputSpec

DtpParameters = Mapping[str, tuple[str, bool]]


def history(run: Run, dtp: str, code: str) -> QuerySet[Step]:
    """Return the attempts that the look-back may choose from, best first. The run need not be saved."""
    earliest = run.business_date - timedelta(days=settings.LOOKBACK_DAYS)
    counts = Q(state=Step.State.SUCCEEDED)
    if dtp not in run.snapshots:
        # Another DTP's run of the same date is this run's upstream, and a skipped upstream uses its default.
        counts |= Q(state=Step.State.SKIPPED, run__business_date=run.business_date)
    named = Q(dtp=dtp)
    for former in Dtp.objects.filter(workspace_id=run.workspace_id, code=dtp).values_list("former_codes", flat=True):
        for former_code, until in former.items():
            named |= Q(dtp=former_code, finished_at__lt=until)
    steps = Step.objects.filter(
        counts,
        named,
        run__workspace_id=run.workspace_id,
        run__environment=run.environment,
        run__business_date__range=(earliest, run.business_date),
        code=code,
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
    # Read the upstream runs again, as a worker may have cached the run before it joined the queue.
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
    """Return the outputs that the attempt assigned and that may have been renamed to this one since."""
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
