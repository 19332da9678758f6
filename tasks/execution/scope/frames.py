"""Frames: the DTP, call and loop pass in which a step runs, and their variables."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

from tasks.models import Step
from tasks.planning.plan import Block
from tasks.planning.resource_usage import LOOP_INDEX
from tasks.runs.context import Container, Definition, RunContext
from variables.scope import Variable
from workspaces.utilities.prepared import fetch

CONTAINER = "select kind, code, parent_id, pass_number, position, variables::json from tasks_step where id = %s"


@dataclass(frozen=True)
class Frame:
    """A root, a call or one pass of a loop, as its children see it."""

    step_id: int
    is_loop: bool
    block: Block
    definition: Definition
    variables: Mapping[str, Variable]
    outer: "Frame | None"
    stored: Mapping[str, Variable]

    def outward(self) -> Iterator["Frame"]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.outer

    @cached_property
    def codes(self) -> set[str]:
        """Return the codes of the activities that run in this frame."""
        return {code for node in self.block.nodes for code in node.members or [node.code]}

    @property
    def dtps(self) -> list["Frame"]:
        """Return the frame of this frame's own DTP, followed by the frames of its callers."""
        return [frame for frame in self.outward() if not frame.is_loop]


def serialize_variables(variables: Mapping[str, Variable]) -> dict[str, Any]:
    return {name: asdict(variable) for name, variable in variables.items()}


def deserialize_variables(document: Mapping[str, Any]) -> dict[str, Variable]:
    return {name: Variable(**each | {"globals_used": tuple(each["globals_used"])}) for name, each in document.items()}


def pass_variables(loop: str, number: int, row: Mapping[str, str], used: tuple[str, ...] = ()) -> dict[str, Variable]:
    origin = f"loop {loop}, pass {number}"
    return {
        **{name: Variable(text, origin, used) for name, text in row.items()},
        LOOP_INDEX: Variable(str(number), origin),
    }


@lru_cache(maxsize=256)
def container_of(context: RunContext, step_id: int) -> Container:
    if context.root and context.root.id == step_id:
        return context.root
    [(*place, variables)] = fetch(CONTAINER, [step_id])
    return Container(step_id, variables or {}, *place)


@lru_cache(maxsize=256)
def frame_of(context: RunContext, step_id: int, pass_number: int) -> Frame:
    step = container_of(context, step_id)
    started_with = step.variables
    stored: Mapping[str, Variable]
    if step.parent_id is None:
        outer, block, stored = None, context.plan.root, deserialize_variables(started_with["stored"])
    else:
        outer = frame_of(context, step.parent_id, step.pass_number)
        block, stored = context.plan.blocks[outer.block.nodes[step.position].block or 0], outer.stored
    if step.kind == Step.Kind.LOOP:
        row = loop_row(step_id, pass_number) if started_with.get("has_rows") else {}
        variables = pass_variables(step.code, pass_number, row, tuple(started_with.get("globals_used", ())))
    else:
        variables = deserialize_variables(started_with["parameters"])
    return Frame(step_id, step.kind == Step.Kind.LOOP, block, context.definition(block.dtp), variables, outer, stored)


def loop_row(step_id: int, pass_number: int) -> dict[str, str]:
    sql = 'select "values" from tasks_looprow where step_id = %s and pass_number = %s'
    return dict(json.loads(fetch(sql, [step_id, pass_number])[0][0]))
