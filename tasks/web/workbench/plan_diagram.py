"""The layout of a plan's diagram, with one column for each group of nodes that can run together."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tasks.planning.explanation import Wait, describe, waits, wave_numbers
from tasks.planning.plan import Block, Node, Plan

WIDTH, HEIGHT, GAP_X, GAP_Y, TOP, MARGIN = 216, 62, 52, 14, 40, 16
MAX_COLUMNS, MAX_ROWS, MAX_ARROWS = 20, 10, 5


@dataclass(frozen=True, slots=True)
class ShownNode:
    position: int
    wave: int
    code: str
    name: str
    level: int
    is_loop: bool
    summary: str
    waits: list[Wait]
    why: str

    @property
    def brief(self) -> str:
        """Return a short description of the most informative wait."""
        if not self.waits:
            return "starts at once"
        wait = min(self.waits, key=lambda wait: wait.reason.startswith("to end"))
        if wait.reason.startswith("to end"):
            return "waits for the level before"
        return f"waits for {wait.name}" if wait.reason.startswith("upstream") else f"waits {wait.reason}"


def nodes_of(plan: Plan, block: Block) -> list[ShownNode]:
    """Return the block's nodes in list order, without gates."""
    wave_of = wave_numbers(block)
    return [
        ShownNode(
            at,
            wave_of[at],
            node.code,
            node.name,
            node.level,
            node.kind == "loop",
            summary(plan, node),
            found,
            describe(found),
        )
        for at, (node, found) in enumerate(zip(block.nodes, waits(block), strict=True))
        if node.kind != "gate"
    ]


def summary(plan: Plan, node: Node) -> str:
    if node.is_disabled:
        return "is disabled"
    if node.kind == "call":
        return f"calls {plan.blocks[node.block or 0].dtp}"
    if node.kind == "loop":
        return f"repeats {', '.join(node.members[:5])}"
    return f"writes {str(node.writes[0]).removeprefix(f'{node.writes[0].space}.')}" if node.writes else "writes nothing"


def diagram_of(steps: list[ShownNode], ids: dict[str, int]) -> dict[str, Any] | None:
    """Return the diagram's geometry. It shows only the first groups and their first nodes; the table has all."""
    groups: dict[int, list[ShownNode]] = {}
    for step in sorted(steps, key=lambda step: step.wave):
        groups.setdefault(step.wave, []).append(step)
    if not (shown := list(groups.values())[:MAX_COLUMNS]):
        return None
    lefts = [MARGIN + column * (WIDTH + GAP_X) for column in range(len(shown))]
    boxes = {
        step.position: (step, left, top_of(row))
        for left, group in zip(lefts, shown, strict=True)
        for row, step in enumerate(group[:MAX_ROWS])
    }
    tallest = max(map(len, shown))
    return {
        "width": lefts[-1] + WIDTH + MARGIN,
        "height": top_of(min(tallest, MAX_ROWS)) + MARGIN * (tallest > MAX_ROWS),
        "box": {"width": WIDTH, "height": HEIGHT},
        "foot": top_of(MAX_ROWS) + 4,
        "columns": [
            (left, len(group), max(0, len(group) - MAX_ROWS)) for left, group in zip(lefts, shown, strict=True)
        ],
        "boxes": [(step, left, top, ids.get(step.code)) for step, left, top in boxes.values()],
        "arrows": [
            (arrow(*boxes[wait.position][1:], left, top), wait, step)
            for step, left, top in boxes.values()
            for wait in step.waits[:MAX_ARROWS]
            if wait.position in boxes
        ],
        "barriers": [
            f"M{left - GAP_X // 2} {TOP}V{top_of(min(tallest, MAX_ROWS)) - GAP_Y}"
            for left, (before, group) in zip(lefts[1:], pairwise(shown), strict=True)
            if group[0].level > before[0].level and any(wait.reason == "to end" for wait in group[0].waits)
        ],
        "left_out": len(steps) - len(boxes),
    }


def top_of(row: int) -> int:
    return TOP + row * (HEIGHT + GAP_Y)


def arrow(from_left: int, from_top: int, to_left: int, to_top: int) -> str:
    """Return an arrow's SVG path. An arrow that crosses a column follows the gap between two rows."""
    x, y, end_x, end_y = from_left + WIDTH, from_top + HEIGHT // 2, to_left - 2, to_top + HEIGHT // 2
    if end_x - x <= GAP_X:
        return f"M{x} {y}{curve(x, y, end_x, end_y)}"
    lane = from_top + HEIGHT + GAP_Y // 2
    return f"M{x} {y}{curve(x, y, x + GAP_X, lane)}H{end_x - GAP_X}{curve(end_x - GAP_X, lane, end_x, end_y)}"


def curve(x: int, y: int, end_x: int, end_y: int) -> str:
    middle = (x + end_x) // 2
    return f"C{middle} {y} {middle} {end_y} {end_x} {end_y}"
