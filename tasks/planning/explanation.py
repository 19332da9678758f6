"""Why a node waits, and what runs together."""

from dataclasses import dataclass

from tasks.planning.plan import Block
from workspaces.utilities.phrases import listed


@dataclass(frozen=True, slots=True)
class Wait:
    position: int
    """The position of the node that is waited for."""
    name: str
    reason: str


def predecessors(block: Block) -> list[list[int]]:
    found: list[list[int]] = [[] for _ in block.nodes]
    for position, node in enumerate(block.nodes):
        for follower in node.followers:
            found[follower].append(position)
    return found


def wait_for(block: Block, position: int, earlier: int) -> Wait:
    node, other = block.nodes[position], block.nodes[earlier]
    reasons = ["upstream"] if set(node.after) & set(other.members or [other.code]) else []
    # A stored variable is also a variable of the run and has the same description, so remove duplicates.
    if contested := list(dict.fromkeys(map(str, node.resources.contested(other.resources)))):
        reasons.append(f"over {listed(contested)}")
    if other.kind == "gate":
        return Wait(earlier, f"level {block.nodes[earlier - 1].level}", "to end")
    return Wait(earlier, other.name, ", ".join(reasons) or f"to end level {other.level}")


def waits(block: Block) -> list[list[Wait]]:
    """Return the direct waits of each node."""
    return [
        [wait_for(block, position, earlier) for earlier in before]
        for position, before in enumerate(predecessors(block))
    ]


def describe(found: list[Wait]) -> str:
    return "waits for " + listed([f"{wait.name} ({wait.reason})" for wait in found]) if found else ""


def waves(block: Block) -> list[list[int]]:
    """Group the node positions into waves. Nodes in a wave can run together, and wait only for earlier waves."""
    depths = [0] * len(block.nodes)
    groups: list[list[int]] = []
    for position, node in enumerate(block.nodes):
        is_work = node.kind != "gate"
        for follower in node.followers:
            depths[follower] = max(depths[follower], depths[position] + is_work)
        if is_work:
            groups += [[] for _ in range(depths[position] + 1 - len(groups))]
            groups[depths[position]].append(position)
    return groups


def wave_numbers(block: Block) -> dict[int, int]:
    """Return the wave number of each position, counted from 1."""
    return {position: number for number, wave in enumerate(waves(block), 1) for position in wave}
