"""Checks before a resume: whether kept results are still valid, and whether their rows are still there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max, Min, Q
from django.utils import timezone

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Run, Step
from tasks.planning.plan import Block, Node, Plan
from tasks.runs.file_lists import RunFiles
from variables.texts import may_become
from workspaces.datasets.sharing import shared_with
from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY, Resource, Resources
from workspaces.models import UploadVersion
from workspaces.utilities.phrases import listed
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.versions import Kind, Version, latest_versions

MAX_NAMED = 5
AUTHORS: dict[str, str] = {
    Kind.EDIT: "an edit",
    Kind.UNDO: "an undo",
    Kind.COPY: "a copy from production",
    Kind.WITHDRAWAL: "a withdrawal",
}


@dataclass(frozen=True)
class InputChange:
    name: str
    at: datetime
    by: str
    version: Version | None = None

    def is_unseen(self, step: Step, started_at: datetime) -> bool:
        """Compare with the version that the step read. Its start decides where it has recorded none."""
        version, seen = self.version, (step.record or {}).get("versions", {}).get("read", {})
        if version and (parts := seen.get(f"{version.schema}.{version.dataset}")) is not None:
            return bool(version.id > parts.get(version.typology, 0))
        return self.at > started_at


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
            f"Run {run.pk} has results that may be out of date: {'; '.join(causes)}. "
            f"Rerun from {listed(self.names)}, or choose to keep the results."
        )


class Overwritten(Refusal):
    """Something else has changed rows that the run wrote and still needs. `steps` holds the attempt that wrote them."""

    def __init__(self, run: Run, writer: Step, version: Version) -> None:
        self.steps = [writer]
        super().__init__(
            f"The rest of run {run.pk} reads {version.dataset}, which this run wrote and "
            f"{author_of(version)} has changed since. Rerun from {writer}, which writes it, or start a new run."
        )


def steps_to_rerun(run: Run, plan: Plan) -> list[Step]:
    """Return the steps that must run again before the run can continue."""
    try:
        refuse_if_stale(run, plan)
    except (StaleResults, Overwritten) as refusal:
        return refusal.steps
    return []


def refuse_if_stale(run: Run, *plans: Plan) -> None:
    """Raise if the run's finished results have been overwritten, or their inputs have changed.

    The run continues with the last plan. An earlier plan shows what the finished steps read when they ran.
    """
    refuse_if_overwritten(run, plans[-1])
    if changes := changed_inputs(run, *plans):
        raise StaleResults(run, changes)


def author_of(version: Version) -> str:
    return f"run {version.run}" if version.run else AUTHORS.get(version.kind, "a load or a change of columns")


def is_change_by_other(version: Version, run: Run, since: datetime) -> bool:
    return version.at > since and version.run != run.pk and version.kind != Kind.FIRST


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
    written, writers = {}, dict[tuple[str, str], Q]()
    for dtp, code, at in done.values_list("dtp", "code").annotate(at=Max("started_at")).order_by("at"):
        if "target" in (writer := summaries.get(dtp, {}).get(code, {})):
            written[writer["target"], writer.get("typology", "")] = at
            writers.setdefault((writer["target"], writer.get("typology", "")), Q(dtp=dtp, code=code))
    with connect_as_owner() as owner:
        versions = latest_versions(owner, {(schema, code) for code, _ in written})
    for version in versions:
        labels = Resources.of(writes=[Resource(schema, version.dataset, version.typology or EVERY)]).labels()
        since = written.get((version.dataset, version.typology))
        if since and is_change_by_other(version, run, since) and labels & (wanted | revised):
            raise Overwritten(run, done.filter(writers[version.dataset, version.typology]).earliest("pk"), version)


def changed_inputs(run: Run, *plans: Plan) -> dict[Step, InputChange]:
    """Return the steps whose results the run keeps, although something else has changed what they read."""
    if not (
        changes := dict(dataset_changes(run))
        | dict(upload_changes(run))
        | dict(file_changes(run))
        | dict(view_changes(run))
    ):
        return {}
    nodes: dict[tuple[str, str, str], list[Node]] = defaultdict(list)
    for block in (block for plan in plans for block in plan.blocks):
        for node in block.nodes:
            nodes[block.dtp, node.kind, node.code].append(node)
    kept = run.steps.filter(Q(state__in=Step.DONE) | Q(passes__gt=0), superseded=False).exclude(code="")
    firsts = kept.values_list("dtp", "kind", "code", "state").annotate(Min("id"), Min("started_at"))
    suspects: dict[int, list[tuple[InputChange, datetime]]] = defaultdict(list)
    for dtp, kind, code, state, step_id, started_at in firsts:
        # A call, a loop or a skipped activity has only decided what runs. Children are checked separately.
        has_run = kind == Step.Kind.ACTIVITY and state == Step.State.SUCCEEDED
        for node in nodes[dtp, kind, code]:
            inputs = [*node.reads, *uploads_of(node, changes)] if has_run else node.decides_on
            for change in filter(None, map(changes.get, inputs)):
                if not run.results_kept_at or change.at > run.results_kept_at:
                    suspects[step_id].append((change, started_at))
    return {
        step: change
        for step in Step.objects.filter(pk__in=suspects).order_by("pk")
        for change, started_at in suspects[step.pk]
        if change.is_unseen(step, started_at)
    }


def dataset_changes(run: Run) -> Iterator[tuple[Resource, InputChange]]:
    """Yield the changes that others made since the run began, oldest first, once for each matching resource."""
    schema = run.workspace.schema(run.environment)
    authors, names = {}, dict[tuple[str, str], str]()
    for code in run.workspace.datasets.filter(environment=run.environment).values_list("code", flat=True):
        names |= {(schema, code): code, (f"{schema}_reporting", code): f"the reporting copy of {code}"}
    for dataset in shared_with(run.workspace, run.environment).select_related("workspace"):
        table = dataset.workspace.schema(dataset.environment), dataset.code
        names[table], authors[table] = f"{dataset.workspace}.{dataset}", dataset.workspace.code
    with connect_as_owner() as owner:
        versions = latest_versions(owner, names)
    for version in sorted(versions, key=lambda version: version.at):
        if is_change_by_other(version, run, run.started_at or run.created_at):
            table = version.schema, version.dataset
            change = InputChange(names[table], version.at, authors.get(table) or author_of(version), version)
            yield Resource(*table), change
            if version.kind != Kind.CREATE:
                yield Resource(version.schema), change


def view_changes(run: Run) -> Iterator[tuple[Resource, InputChange]]:
    schema, views = run.workspace.schema(run.environment), run.workspace.datasets.filter(environment=run.environment)
    changed = views.exclude(view="").filter(view_changed_at__gt=run.started_at or run.created_at)
    for code, at in changed.values_list("code", "view_changed_at"):
        yield Resource(schema, code), InputChange(f"the view {code}", at or timezone.now(), "someone")


def file_changes(run: Run) -> Iterator[tuple[Resource, InputChange]]:
    for resource, dataset in RunFiles(run).changed():
        yield resource, InputChange(f"the files of {dataset}", timezone.now(), "someone")


def uploads_of(node: Node, changed: Iterable[Resource]) -> list[Resource]:
    """Return the changed uploads that the node may have read. Its names for them may contain placeholders."""
    return [each for name in node.uploads for each in changed if not each.space and may_become(name, each.name)]


def upload_changes(run: Run) -> Iterator[tuple[Resource, InputChange]]:
    """Yield the upload versions that a resume with today's code has given the run in place of its original ones."""
    versions = UploadVersion.objects.filter(
        upload__workspace=run.workspace_id, created_at__gt=run.created_at, created_at__lte=run.frozen_at
    )
    for name, created_at, author in versions.order_by("pk").values_list("upload__name", "created_at", "author"):
        yield Resource("", name), InputChange(f"the upload {name}", created_at, author)
