"""Turning a block of the plan into the children of a root, a call or a loop."""

from collections.abc import Mapping

from django.db.models import Max

from tasks.models import Step
from tasks.planning.plan import Block, Node
from tasks.runs.context import RunContext
from tasks.runs.files import owed_deliveries
from tasks.schema.spec import ActivitySpec
from tasks.state import steps
from tasks.state.locks import changing_run
from tasks.state.steps import Child, Claim, Transition

CONTAINERS = (Step.Kind.CALL, Step.Kind.LOOP)


def lay_out(context: RunContext, claim: Claim, block: Block, pass_number: int) -> Transition:
    return steps.add_children(claim, pass_number, block.dtp, children_of(context, block))


def lay_out_again(context: RunContext, claim: Claim, block: Block) -> Transition:
    """After a resume, keep the steps that are done, reopen the calls and loops that had begun, and renew the rest.

    Steps are matched with nodes by their codes, as the plan may have been rebuilt from the current definitions.
    """
    with changing_run(claim.run_id):
        if not steps.holds(claim):
            return steps.applied(0)
        steps.remove_unstarted(claim)
        siblings = Step.objects.filter(parent=claim.id, pass_number=claim.passes)
        earlier = {(step.kind, step.code): step for step in siblings.filter(superseded=False).defer("record")}
        found = {position: earlier.get((node.kind, node.code)) for position, node in enumerate(block.nodes)}
        done = {position for position, step in found.items() if step and step.state in Step.DONE}
        attempts = {
            (kind, code): last for kind, code, last in siblings.values_list("kind", "code").annotate(Max("attempt"))
        }
        owing = set(owed_deliveries(claim.run_id, claim.id, claim.passes).values_list("file__step", flat=True))
        delivered = {position for position, step in found.items() if step and position in done and step.pk not in owing}
        fresh, reopened = list[Child](), set[int]()
        for child in children_of(context, block, finished_prefix(block, delivered)):
            step = found[child["position"]]
            if child["position"] in done:
                # What waits for this step must still wait for the unfinished ones before it, and for its files.
                fresh.append(child | {"kind": Step.Kind.GATE, "code": "", "distributed": False})
            elif step and step.kind in CONTAINERS and step.passes:
                reopened.add(step.pk)
                steps.reopen(step, child)
            else:
                fresh.append(child | {"attempt": attempts.get((child["kind"], child["code"]), 0) + 1})
        steps.supersede(claim.run_id, {step.pk for step in earlier.values() if step.state not in Step.DONE} - reopened)
        return steps.applied(steps.add_children(claim, claim.passes, block.dtp, fresh, len(reopened)).apply())


def children_of(context: RunContext, block: Block, left_out: frozenset[int] = frozenset()) -> list[Child]:
    activities = context.definition(block.dtp).activities
    children = [
        Child(
            position=position,
            kind=node.kind,
            code=node.code,
            level=node.level,
            distributed=context.may_distribute and is_distributed(node, activities),
            predecessors_left=0,
            attempt=1,
        )
        for position, node in enumerate(block.nodes)
    ]
    for position, node in enumerate(block.nodes):
        for follower in () if position in left_out else node.followers:
            children[follower]["predecessors_left"] += 1
    return [child for child in children if child["position"] not in left_out]


def is_distributed(node: Node, activities: Mapping[str, ActivitySpec]) -> bool:
    return node.kind == "activity" and not node.is_disabled and activities[node.code].distributed


def finished_prefix(block: Block, done: set[int]) -> frozenset[int]:
    """Find the finished nodes that follow no unfinished one."""
    behind_unfinished: set[int] = set()
    for position, node in enumerate(block.nodes):
        if position in behind_unfinished or (position not in done and node.kind != "gate"):
            behind_unfinished.update(node.followers)
    gates = {position for position, node in enumerate(block.nodes) if node.kind == "gate"}
    return frozenset((done | gates) - behind_unfinished)
