"""A run's plan: blocks of nodes, each a graph in list order."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from workspaces.locking.resources import VARIABLES, Resource, Resources

RUN_VARIABLES = VARIABLES
"""The namespace of the variables that exist only during a run."""


def stored_variables(schema: str) -> str:
    return f"{VARIABLES}{schema}"


class Reusable(NamedTuple):
    """What a run needs to know to keep an activity's result for reuse."""

    made_tables: tuple[str, ...]
    """Its temporary tables. Every other table that it reads must be a dataset."""
    cast_columns: tuple[str, ...]
    """The columns that it casts to a date or time. They must not be text."""


@dataclass(slots=True)
class Node:
    kind: Literal["activity", "call", "loop", "gate"]
    code: str
    level: int
    reads: tuple[Resource, ...] = ()
    writes: tuple[Resource, ...] = ()
    revises: tuple[Resource, ...] = ()
    """The writes whose result depends on existing rows, as for an update but not an insert."""
    decides_on: tuple[Resource, ...] = ()
    """The reads of its run condition or, for a loop, of the loop's own SQL."""
    uploads: tuple[str, ...] = ()
    is_disabled: bool = False
    after: tuple[str, ...] = ()
    """The node's upstreams or, for a loop, the upstreams of its members."""
    members: tuple[str, ...] = ()
    followers: list[int] = field(default_factory=list)
    """The positions of the nodes that wait for it directly."""
    block: int | None = None
    """The index of the block that a call or a loop runs."""
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The column names of each query whose text shows them, keyed by the query's place."""
    costly: tuple[str, ...] = ()
    """The places of the queries that do more than copy rows."""
    reuse: Reusable | str = "It is not an activity that runs SQL."
    """A text is the reason why the node is never reused."""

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
        """Return the positions of all nodes that wait for this one, directly or indirectly."""
        found: set[int] = set()
        pending = [position]
        while pending:
            fresh = set(self.nodes[pending.pop()].followers) - found
            found |= fresh
            pending += fresh
        return found

    def abandoned(self, position: int) -> list[int]:
        """Return the positions of the nodes that must not start after this one has failed.

        These are its followers and all nodes of later levels.
        """
        level = self.nodes[position].level
        return sorted(self.following(position) | {index for index, node in enumerate(self.nodes) if node.level > level})


@dataclass(slots=True)
class Plan:
    blocks: list[Block]
    """The blocks. The last one belongs to the run's own DTP."""
    assigned: frozenset[str] = frozenset()
    """The variables that Set Variables may set anywhere in the run."""
    read_at_start: tuple[Resource, ...] = ()
    """The stored variables that the defaults of its parameters may refer to."""
    depends_on_values: bool = True
    """Whether another date, or other values of parameters or globals, could produce a different plan."""

    @property
    def root(self) -> Block:
        return self.blocks[-1]

    def codes_in_order(self) -> list[str]:
        """Return the activities of the run's own DTP in list order, with those inside its loops."""
        nodes = (self.blocks[node.block or 0].nodes if node.kind == "loop" else [node] for node in self.root.nodes)
        return [node.code for group in nodes for node in group if node.kind != "gate"]

    @property
    def resources(self) -> Resources:
        """Return the resources that the run needs a turn for."""
        reads = (each for node in self.root.nodes for each in node.reads if each.space != RUN_VARIABLES)
        writes = (each for node in self.root.nodes for each in node.writes if each.space != RUN_VARIABLES)
        return Resources.of([*reads, *self.read_at_start], writes)
