"""Whether the rest of a run would still find what its first part wrote."""

from collections.abc import Iterator

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Run, Step
from tasks.planning.plan import Block, Node, Plan
from workspaces.errors import Refusal
from workspaces.models import Part
from workspaces.resources import EVERY, Resource, Resources


def remaining(plan: Plan, block: Block, container: Step) -> Iterator[Node]:
    """The nodes still to run. A loop that has not ended counts whole."""
    children = {(step.kind, step.code): step for step in container.children.filter(superseded=False).defer("record")}
    for node in block.nodes:
        step = children.get((node.kind, node.code))
        if step and step.kind == Step.Kind.CALL and step.passes and step.state not in Step.DONE:
            yield from remaining(plan, plan.blocks[node.block or 0], step)
        elif not (step and step.state in Step.DONE):
            yield node


def refuse_if_stale(run: Run, plan: Plan) -> None:
    schema = run.workspace.schema(run.environment)
    nodes = list(remaining(plan, plan.root, run.steps.get(code="", parent=None)))
    wanted = Resources.of(reads=[read for node in nodes for read in node.reads]).blockers()
    revised = Resources.of(writes=[each for node in nodes for each in node.revises]).blockers()
    summaries = {code: each.summary["activities"] for code, each in snapshots_by_code(run.snapshots).items()}
    done = run.steps.filter(kind=Step.Kind.ACTIVITY, state=Step.State.SUCCEEDED, superseded=False)
    writers = [summaries.get(dtp, {}).get(code, {}) for dtp, code in done.values_list("dtp", "code").distinct()]
    written = {(each["target"], each.get("typology", "")) for each in writers if "target" in each}
    parts = Part.objects.filter(dataset__workspace_id=run.workspace_id, dataset__environment=run.environment)
    for part in parts.filter(dataset__code__in={code for code, _ in written}).select_related("dataset"):
        marks = Resources.of(writes=[Resource(schema, part.dataset.code, part.typology or EVERY)]).marks()
        if (
            (part.dataset.code, part.typology) in written
            and part.changed_by_run != run.pk
            and marks & (wanted | revised)
        ):
            culprit = f"run {part.changed_by_run}" if part.changed_by_run else "a load or a change of columns"
            raise Refusal(
                f"The rest of run {run.pk} reads {part.dataset}, which this run wrote and {culprit} has changed since. "
                "Rerun from the activity that writes it, or start a new run."
            )
