"""A run's plan: blocks of nodes, each a graph in list order."""

from dataclasses import dataclass, field
from typing import Literal

from workspaces.locking.resources import VARIABLES, Resource, Resources

RUN_VARIABLES = VARIABLES
"""The space of the variables that live and die with a run."""


def stored_variables(schema: str) -> str:
    return f"{VARIABLES}{schema}"


@dataclass(slots=True)
class Node:
    kind: Literal["activity", "call", "loop", "gate"]
    code: str
    level: int
    reads: tuple[Resource, ...] = ()
    writes: tuple[Resource, ...] = ()
    revises: tuple[Resource, ...] = ()
    """The writes that build on the rows that are there, as an update does and an insert does not."""
    decides_on: tuple[Resource, ...] = ()
    """The reads of its run condition or, for a loop, of the loop's own SQL."""
    uploads: tuple[str, ...] = ()
    is_disabled: bool = False
    after: tuple[str, ...] = ()
    """Its upstreams; for a loop, those of its members."""
    members: tuple[str, ...] = ()
    followers: list[int] = field(default_factory=list)
    """The positions of the nodes that wait for it directly."""
    block: int | None = None
    """What a call or a loop runs."""
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By place, the column names of those queries whose text gives them."""
    costly: tuple[str, ...] = ()
    """The places of the queries that do more than copy rows."""

    @property
    def name(self) -> str:
        return f"loop {self.code}" if self.kind == "loop" else self.code

    @property
    def resources(self) -> Resources:
        return Resources.of(self.reads, self.writes)


@dataclass(slots=True)
class Block:
    """The nodes of a DTP, or of one of its activity loops."""

    dtp: str
    nodes: list[Node]

    def following(self, position: int) -> set[int]:
        """All that waits for a node, however indirectly."""
        found: set[int] = set()
        pending = [position]
        while pending:
            fresh = set(self.nodes[pending.pop()].followers) - found
            found |= fresh
            pending += fresh
        return found

    def abandoned(self, position: int) -> list[int]:
        """What no longer starts once a node has failed."""
        level = self.nodes[position].level
        return sorted(self.following(position) | {index for index, node in enumerate(self.nodes) if node.level > level})


@dataclass(slots=True)
class Plan:
    blocks: list[Block]
    """The last one is the run's own DTP."""
    assigned: frozenset[str] = frozenset()
    """The variables that Set Variables may set anywhere in the run."""
    read_at_start: tuple[Resource, ...] = ()
    """The stored variables that the defaults of its parameters may refer to."""
    rests_on_values: bool = True
    """With another date, or other values of its parameters or of globals, it could be another plan."""

    @property
    def root(self) -> Block:
        return self.blocks[-1]

    def codes_in_order(self) -> list[str]:
        """The activities of the run's own DTP in list order, with those inside its loops."""
        nodes = (self.blocks[node.block or 0].nodes if node.kind == "loop" else [node] for node in self.root.nodes)
        return [node.code for group in nodes for node in group if node.kind != "gate"]

    @property
    def resources(self) -> Resources:
        """What the run must have to itself among other runs."""
        reads = (each for node in self.root.nodes for each in node.reads if each.space != RUN_VARIABLES)
        writes = (each for node in self.root.nodes for each in node.writes if each.space != RUN_VARIABLES)
        return Resources.of([*reads, *self.read_at_start], writes)
