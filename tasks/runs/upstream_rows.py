"""Making sure that a run finds the rows of the runs that it waited for.

Its place in the queue normally ensures this, but not if the run starts late, as after a failure or a resume.
"""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import QuerySet

from tasks.models import Run, Step
from tasks.planning.plan import Node
from tasks.runs.context import Definition, RunContext
from tasks.schema.code import operations_of
from tasks.state.same_slot import slot_keys
from tasks.state.upstream_runs import latest_success, repeats_of
from variables.dates import RunTimes
from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY, Resource, Resources
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.versions import latest_versions


def require_upstream_rows(run: Run, nodes: Iterable[Node]) -> None:
    """Refuse to run the nodes on rows that another run of an upstream DTP has replaced. The run must have its turn."""
    ids = Run.objects.values_list("upstream_runs", flat=True).get(pk=run.pk)
    # Where a slot has been run again, the rows are those of the repeat, and so the outputs must be too.
    upstreams = [
        each if each.only else latest_success(repeats_of(each)) or each for each in Run.objects.filter(pk__in=ids)
    ]
    Run.objects.filter(pk=run.pk).update(upstream_runs=[each.pk for each in upstreams])
    wanted = Resources.of(reads=[each for node in nodes for each in (*node.reads, *node.revises)]).conflicting_labels()
    for upstream in upstreams:
        if found := replacement(upstream, wanted, run.results_kept_at):
            dataset, other = found
            code, slot = next(iter(upstream.snapshots)), RunTimes.at(upstream.scheduled_at, upstream.timezone).scheduled
            raise Refusal(
                f"This run waited for run {upstream.pk} of {code}, but run {other.pk} has changed the rows of "
                f"{dataset} since. Run {code} again for the scheduled time {slot:%Y-%m-%d %H:%M} and resume this "
                "run, or start a new run to use the rows as they are now."
            )


def replacement(upstream: Run, wanted: set[str], accepted_until: datetime | None) -> tuple[str, Run] | None:
    """Find a needed dataset that the upstream wrote and another run of its DTP replaced. Return it with that run."""
    schema, keys = upstream.workspace.schema(upstream.environment), slot_keys(upstream)
    parts = writers_by_part(upstream)
    with connect_as_owner() as owner:
        versions = latest_versions(owner, {(schema, target) for target, _ in parts})
    # A resumed run may have written a part both before and after another run did.
    intact = {(each.dataset, each.typology) for each in versions if each.run == upstream.pk and not upstream.resumes}
    others = Run.objects.filter(dtp_id=upstream.dtp_id, environment=upstream.environment).exclude(pk=upstream.pk)
    for (target, typology), writers in parts.items():
        labels = Resources.of(writes=[Resource(schema, target, typology or EVERY)]).labels()
        if (target, typology) in intact or not labels & wanted:
            continue
        own = list(succeeded_steps().filter(run=upstream, code__in={code for _, code in writers}))
        if not (own := [step for step in own if (step.dtp, step.code) in writers]):
            continue
        since = max(filter(None, [accepted_until, *(step.finished_at for step in own)]))
        slices = {slice_of(step) for step in own}
        # A step that reuses the upstream's own result leaves its rows as they are.
        sources = {step.reused_run or upstream.pk for step in own}
        for other in others.filter(finished_at__gt=since).exclude(trigger=Run.Trigger.DEBUG).order_by("pk"):
            # A repeat that succeeded has taken the upstream's place already, unless it ran only some activities.
            if other.state == Run.State.SUCCEEDED and keys & slot_keys(other):
                continue
            replacing = replacing_writers(other, target, typology)
            later = succeeded_steps().filter(run=other, code__in={code for _, code in replacing}, finished_at__gt=since)
            later = later.exclude(reused_run__in=sources)
            if any((step.dtp, step.code) in replacing and may_overlap(slice_of(step), slices) for step in later):
                return target, other
    return None


def succeeded_steps() -> QuerySet[Step]:
    return Step.objects.filter(kind=Step.Kind.ACTIVITY, state=Step.State.SUCCEEDED)


def writers_by_part(run: Run) -> dict[tuple[str, str], set[tuple[str, str]]]:
    """Map each target and typology to the DTP and code of every activity that writes it."""
    context, found = RunContext(run), dict[tuple[str, str], set[tuple[str, str]]]()
    for dtp in run.snapshots:
        for code, activity in context.definition(dtp).activities.items():
            if activity.target:
                found.setdefault((activity.target, activity.typology or ""), set()).add((dtp, code))
    return found


def replacing_writers(run: Run, target: str, typology: str) -> set[tuple[str, str]]:
    """Return the part's writers that do more than add rows."""
    context = RunContext(run)
    writers = writers_by_part(run).get((target, typology), ())
    return {(dtp, code) for dtp, code in writers if replaces_rows(context.definition(dtp), code)}


def replaces_rows(definition: Definition, code: str) -> bool:
    activity = definition.activities[code]
    return activity.empty or any(each.replaces_rows for each in operations_of(activity, definition.frozen.templates))


def slice_of(step: Step) -> str:
    """Return the slice as it ran, with its values filled in. It is empty where the activity owns all rows."""
    text: str = (step.record or {}).get("code", {}).get("slice", "")
    return text


def may_overlap(one: str, others: set[str]) -> bool:
    """Return whether a slice may overlap the others. Different slices are assumed to own different rows."""
    return not one or not others.isdisjoint({one, ""})
