"""Match a frame's steps to their block of the plan, to find what each waits for and the critical path."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from django.utils import timezone

from tasks.models import Run, RunPlan, Step
from tasks.planning.explanation import Wait, predecessors, wait_for
from tasks.planning.plan import Block, Plan
from tasks.runs.context import context_of

SUMMARY_FIELDS = (
    "id",
    "parent_id",
    "pass_number",
    "kind",
    "code",
    "level",
    "state",
    "passes",
    "superseded",
    "attempt",
    "reused_run",
    "started_at",
    "finished_at",
)
NO_BLOCK = Block("", [])


def plan_of(run: Run) -> Plan | None:
    try:
        return context_of(run.pk, run.resumes).plan
    except RunPlan.DoesNotExist:
        return None


def lineage(run: Run, step_id: int) -> list[Any]:
    """Return the steps from the root down to this step, or an empty list if the run has no such step."""
    found: list[Any] = []
    while step_id and (
        step := Step.objects.filter(run=run, pk=step_id).values_list(*SUMMARY_FIELDS, named=True).first()
    ):
        found.insert(0, step)
        step_id = step.parent_id
    return found


def block_under(plan: Plan | None, containers: Iterable[Any]) -> Block:
    """Return the block inside `containers`, the calls and loops below the root, outermost first.

    The block is empty if a resume with today's code has removed one of them.
    """
    block = plan.root if plan else NO_BLOCK
    for step in containers:
        inner = next((node.block for node in block.nodes if (node.kind, node.code) == (step.kind, step.code)), None)
        block = plan.blocks[inner] if plan and inner is not None else NO_BLOCK
    return block


class Graph:
    def __init__(self, block: Block, parent_id: int, pass_number: int) -> None:
        self.block = block
        self.positions = {(node.kind, node.code): position for position, node in enumerate(block.nodes)}
        attempts = Step.objects.filter(parent=parent_id, pass_number=pass_number)
        rows = attempts.filter(superseded=False)
        steps: Any = (
            rows.exclude(kind=Step.Kind.GATE).order_by("position", "id").values_list(*SUMMARY_FIELDS, named=True)
        )
        self.steps: list[Any] = sorted(steps, key=self.position)
        self.attempts = attempts
        self.at = {self.position(step): step for step in self.steps}
        self.before = predecessors(block)
        self.settled: dict[int, bool] = {}

    def with_undone(self) -> list[Any]:
        """Return the steps, and the last attempts that a rerun has taken back and not yet repeated."""
        if all(position in self.at for position, node in enumerate(self.block.nodes) if node.kind != "gate"):
            return self.steps
        undone = self.attempts.filter(superseded=True).exclude(kind=Step.Kind.GATE).order_by("id")
        latest = {self.position(step): step for step in undone.values_list(*SUMMARY_FIELDS, named=True)}
        missing = [step for position, step in latest.items() if position >= 0 and position not in self.at]
        return sorted([*self.steps, *missing], key=self.position)

    def position(self, step: Any) -> int:
        """Return the step's position in the block. The stored position is outdated if a resume planned again."""
        return self.positions.get((step.kind, step.code), -1)

    def earlier(self, step: Any) -> list[int]:
        position = self.position(step)
        return self.before[position] if position >= 0 else []

    def is_done(self, position: int) -> bool:
        if position not in self.settled:
            if self.block.nodes[position].kind == "gate":
                self.settled[position] = all(map(self.is_done, self.before[position]))
            else:
                self.settled[position] = position in self.at and self.at[position].state in Step.DONE
        return self.settled[position]

    def waits(self, step: Any, *, only_pending: bool) -> Iterator[Wait]:
        """Yield what the step waits for directly. With `only_pending`, omit what is already done."""
        for earlier in self.earlier(step):
            if not (only_pending and self.is_done(earlier)):
                yield wait_for(self.block, self.position(step), earlier)

    @cached_property
    def critical(self) -> set[int]:
        """Return the ids on the critical path: the step that ended last, its latest predecessor, and so on."""
        now, path = timezone.now(), set()

        def end(step: Any) -> datetime:
            return step.finished_at or now

        candidates = self.steps
        while begun := [step for step in candidates if step.started_at]:
            last = max(begun, key=end)
            path.add(last.id)
            gates = [each for each in self.earlier(last) if self.block.nodes[each].kind == "gate"]
            positions = [*self.earlier(last), *(each for gate in gates for each in self.before[gate])]
            candidates = [self.at[position] for position in positions if position in self.at]
        return path
