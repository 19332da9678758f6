"""Checks before a resume: whether kept results are still valid, and whether their rows are still there."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Min, Q

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Run, Step
from tasks.planning.plan import Block, Node, Plan
from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY, Resource, Resources
from workspaces.models import Part, UploadVersion
from workspaces.utilities.phrases import listed

MAX_NAMED = 5


@dataclass(frozen=True)
class InputChange:
    name: str
    at: datetime
    by: str


class StaleResults(Refusal):
    """Inputs of finished steps have changed. `steps` are the first attempts that read them."""

    def __init__(self, run: Run, changes: Mapping[Step, InputChange]) -> None:
        self.steps = list(changes)
        self.names = [step.code if step.dtp == next(iter(run.snapshots)) else f"{step.dtp}/{step}" for step in changes]
        causes = [
            f"{name} read {change.name}, which {change.by} has changed since"
            for name, change in zip(self.names[:MAX_NAMED], changes.values(), strict=False)
        ]
        super().__init__(
            f"Run {run.pk} has results that may no longer be true: {'; '.join(causes)}. "
            f"Rerun from {listed(self.names)}, or choose to keep the results."
        )


def refuse_if_stale(run: Run, *plans: Plan) -> None:
    """Raise if the run's finished results have been overwritten, or their inputs have changed.

    The run continues with the last plan. An earlier plan shows what the finished steps read when they ran.
    """
    refuse_if_overwritten(run, plans[-1])
    if changes := changed_inputs(run, *plans):
        raise StaleResults(run, changes)


def author_of(run_id: int | None) -> str:
    return f"run {run_id}" if run_id else "a load or a change of columns"


def remaining(plan: Plan, block: Block, container: Step) -> Iterator[Node]:
    """Yield the nodes that still have to run. An unfinished loop is yielded as one node."""
    children = {(step.kind, step.code): step for step in container.children.filter(superseded=False).defer("record")}
    for node in block.nodes:
        step = children.get((node.kind, node.code))
        if step and step.state in Step.DONE:
            continue
        if step and step.kind == Step.Kind.CALL and step.passes and node.block is not None:
            yield from remaining(plan, plan.blocks[node.block], step)
        else:
            yield node


def refuse_if_overwritten(run: Run, plan: Plan) -> None:
    schema = run.workspace.schema(run.environment)
    nodes = list(remaining(plan, plan.root, run.steps.get(code="", parent=None)))
    wanted = Resources.of(reads=[read for node in nodes for read in node.reads]).conflicting_labels()
    revised = Resources.of(writes=[each for node in nodes for each in node.revises]).conflicting_labels()
    summaries = {code: each.summary["activities"] for code, each in snapshots_by_code(run.snapshots).items()}
    done = run.steps.filter(kind=Step.Kind.ACTIVITY, state=Step.State.SUCCEEDED, superseded=False)
    writers = [summaries.get(dtp, {}).get(code, {}) for dtp, code in done.values_list("dtp", "code").distinct()]
    written = {(each["target"], each.get("typology", "")) for each in writers if "target" in each}
    parts = Part.objects.filter(dataset__workspace_id=run.workspace_id, dataset__environment=run.environment)
    for part in parts.filter(dataset__code__in={code for code, _ in written}).select_related("dataset"):
        labels = Resources.of(writes=[Resource(schema, part.dataset.code, part.typology or EVERY)]).labels()
        if (
            (part.dataset.code, part.typology) in written
            and part.changed_by_run != run.pk
            and labels & (wanted | revised)
        ):
            raise Refusal(
                f"The rest of run {run.pk} reads {part.dataset}, which this run wrote and "
                f"{author_of(part.changed_by_run)} has changed since. "
                "Rerun from the activity that writes it, or start a new run."
            )


def changed_inputs(run: Run, *plans: Plan) -> dict[Step, InputChange]:
    """Return the steps whose results the run keeps, although something else has changed what they read."""
    if not (changes := dict(dataset_changes(run)) | dict(upload_changes(run))):
        return {}
    nodes: dict[tuple[str, str, str], list[Node]] = defaultdict(list)
    for block in (block for plan in plans for block in plan.blocks):
        for node in block.nodes:
            nodes[block.dtp, node.kind, node.code].append(node)
    kept = run.steps.filter(Q(state__in=Step.DONE) | Q(passes__gt=0), superseded=False).exclude(code="")
    firsts = kept.values_list("dtp", "kind", "code", "state").annotate(Min("id"), Min("started_at"))
    found = {}
    for dtp, kind, code, state, step_id, started_at in firsts:
        # A call, a loop or a skipped activity has only decided what runs. Children are checked separately.
        has_run = kind == Step.Kind.ACTIVITY and state == Step.State.SUCCEEDED
        since = max(started_at, run.results_kept_at or started_at)
        for node in nodes[dtp, kind, code]:
            inputs = [*node.reads, *(Resource("", name) for name in node.uploads)] if has_run else node.decides_on
            for change in (changes[each] for each in inputs if each in changes and changes[each].at > since):
                found[step_id] = change
    return {step: found[step.pk] for step in Step.objects.filter(pk__in=found).defer("record").order_by("pk")}


def dataset_changes(run: Run) -> Iterator[tuple[Resource, InputChange]]:
    """Yield the changes that others made since the run began, oldest first, once for each matching resource."""
    hosts = [run.workspace_id, *run.workspace.shares_received.values_list("workspace", flat=True)]
    shared = set(run.workspace.shares_received.values_list("workspace", "dataset"))
    parts = Part.objects.filter(dataset__workspace__in=hosts, changed_at__gt=run.started_at or run.created_at)
    for part in parts.select_related("dataset__workspace").order_by("changed_at"):
        dataset, host = part.dataset, part.dataset.workspace
        schema, is_own = host.schema(dataset.environment), host.pk == run.workspace_id
        if part.changed_by_run != run.pk and (is_own or (host.pk, dataset.code) in shared):
            name = dataset.code if is_own else f"{host.code}.{dataset.code}"
            change = InputChange(name, part.changed_at, author_of(part.changed_by_run) if is_own else host.code)
            yield from ((Resource(schema, each), change) for each in (dataset.code, EVERY))
        if is_own and part.published_at and part.published_by_run != run.pk:
            change = InputChange(
                f"the reporting copy of {dataset}", part.published_at, author_of(part.published_by_run)
            )
            yield Resource(f"{schema}_reporting", dataset.code), change


def upload_changes(run: Run) -> Iterator[tuple[Resource, InputChange]]:
    """Yield the upload versions that a resume with today's code has given the run in place of its original ones."""
    versions = UploadVersion.objects.filter(
        upload__workspace=run.workspace_id, created_at__gt=run.created_at, created_at__lte=run.frozen_at
    )
    for name, created_at, author in versions.order_by("pk").values_list("upload__name", "created_at", "author"):
        yield Resource("", name), InputChange(f"the upload {name}", created_at, author)
