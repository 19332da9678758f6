"""Turning a block of the plan into steps."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F, Max

from tasks.definition.spec import ActivitySpec
from tasks.execution import ledger
from tasks.execution.context import RunContext
from tasks.execution.ledger import Claim, Transition
from tasks.execution.locks import changing_run
from tasks.models import Assignment, Step
from tasks.planning.plan import Block, Node
from workspaces.prepared import fetch

CONTAINERS = (Step.Kind.CALL, Step.Kind.LOOP)
HELD = "select from tasks_step where id = %s and token = %s and state = 'running'"


def still_holds(claim: Claim, **changes: Any) -> bool:
    """Change a step, unless it has been taken away from this process."""
    if not changes:
        return bool(fetch(HELD, [claim.id, claim.token]))
    return bool(Step.objects.filter(pk=claim.id, token=claim.token, state=Step.State.RUNNING).update(**changes))


def put_back(claim: Claim) -> bool:
    """For a step that changes no data, once its worker or its connection was lost."""
    return still_holds(claim, state=Step.State.READY, losses=F("losses") + 1)


def is_distributed(node: Node, activities: Mapping[str, ActivitySpec]) -> bool:
    return node.kind == "activity" and not node.is_disabled and activities[node.code].distributed


def children_of(context: RunContext, block: Block, left_out: frozenset[int] = frozenset()) -> list[dict[str, Any]]:
    activities = context.definition(block.dtp).activities
    children = [
        {
            "position": position,
            "kind": node.kind,
            "code": node.code,
            "level": node.level,
            "distributed": context.may_distribute and is_distributed(node, activities),
            "blockers": 0,
            "attempt": 1,
        }
        for position, node in enumerate(block.nodes)
    ]
    for position, node in enumerate(block.nodes):
        for follower in () if position in left_out else node.followers:
            children[follower]["blockers"] += 1  # type: ignore[operator]
    return [child for child in children if child["position"] not in left_out]


def lay_out(context: RunContext, claim: Claim, block: Block, number: int) -> Transition:
    return ledger.lay_out(context.run.pk, claim, number, block.dtp, children_of(context, block))


def lay_out_again(context: RunContext, claim: Claim, block: Block) -> Transition:
    """After a resume: keep what is done, reopen the calls and loops that had begun, and renew the rest.

    Steps meet nodes by their codes, as the plan may have been made again from today's definitions.
    """
    with changing_run(context.run.pk):
        if not still_holds(claim):
            return ledger.already(0)
        siblings = Step.objects.filter(parent=claim.id, pass_number=claim.passes)
        siblings.filter(kind=Step.Kind.GATE).delete()
        siblings.filter(superseded=False, started_at=None).delete()
        earlier = {(step.kind, step.code): step for step in siblings.filter(superseded=False).defer("record")}
        found = {position: earlier.get((node.kind, node.code)) for position, node in enumerate(block.nodes)}
        done = {position for position, step in found.items() if step and step.state in Step.DONE}
        attempts = {
            (kind, code): last for kind, code, last in siblings.values_list("kind", "code").annotate(Max("attempt"))
        }
        fresh, kept = [], []
        for child in children_of(context, block, with_nothing_before(block, done)):
            step = found[child["position"]]
            if child["position"] in done:
                # What waits for this step must still wait for the unfinished ones before it.
                fresh.append(child | {"kind": Step.Kind.GATE, "code": "", "distributed": False})
            elif step and step.kind in CONTAINERS and step.passes:
                kept.append(step.pk)
                reopen(step, child)
            else:
                fresh.append(child | {"attempt": attempts.get((child["kind"], child["code"]), 0) + 1})
        supersede(
            context.run.pk,
            [step.pk for step in earlier.values() if step.pk not in kept and step.state not in Step.DONE],
        )
        return ledger.already(ledger.lay_out(context.run.pk, claim, claim.passes, block.dtp, fresh, len(kept)).apply())


def with_nothing_before(block: Block, done: set[int]) -> frozenset[int]:
    """The finished nodes that follow no unfinished one."""
    behind_unfinished: set[int] = set()
    for position, node in enumerate(block.nodes):
        if position in behind_unfinished or (position not in done and node.kind != "gate"):
            behind_unfinished.update(node.followers)
    gates = {position for position, node in enumerate(block.nodes) if node.kind == "gate"}
    return frozenset((done | gates) - behind_unfinished)


def reopen(step: Step, child: dict[str, Any]) -> None:
    Step.objects.filter(pk=step.pk).update(
        state=Step.State.WAITING if child["blockers"] else Step.State.READY,
        reopened=True,
        error="",
        failures=0,
        losses=0,
        finished_at=None,
        **{name: child[name] for name in ("position", "level", "blockers")},
    )


def supersede(run_id: int, ids: list[int]) -> None:
    """Turn steps, and all below them, into history. The variables that they set no longer count."""
    while ids:
        Step.objects.filter(pk__in=ids).update(superseded=True)
        Assignment.objects.filter(set_by__in=ids).delete()
        ids = list(Step.objects.filter(run=run_id, parent__in=ids, superseded=False).values_list("pk", flat=True))
