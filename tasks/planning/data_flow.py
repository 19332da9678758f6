"""Ordering by data flow, and finding where the order by code accidentally runs a reader before its writer."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from tasks.planning.order import sort_key
from tasks.planning.plan import Block, Node
from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY, Resource

Table = tuple[str, str]
"""A schema and a dataset's code."""


@dataclass(frozen=True)
class EarlyReader:
    """An activity that comes before every writer of a dataset that it reads, only because of its code's spelling."""

    dtp: str
    reader: str
    writer: str
    dataset: str


class OrderNotSet(Refusal):
    def __init__(self, found: EarlyReader) -> None:
        super().__init__(
            f"In {found.dtp}, {found.reader} reads {found.dataset} before {found.writer} writes it, only because of "
            f"how their codes are spelled. Set the Order of {found.dtp}: data_flow runs {found.writer} first, and "
            f"code runs {found.reader} first, on the rows from before the run."
        )
        self.found = found


def tables(resources: Sequence[Resource]) -> set[Table]:
    return {(each.space, each.name) for each in resources if not each.is_variable and each.name != EVERY}


def parts_written(node: Node, table: Table) -> set[str]:
    return {each.typology for each in node.writes if (each.space, each.name) == table}


class Upstreams:
    """The upstreams among the nodes of one block, by position."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        position_of = {code: position for position, node in enumerate(nodes) for code in node.members or [node.code]}
        self.direct = [
            {position_of[code] for code in node.after if code in position_of} - {position}
            for position, node in enumerate(nodes)
        ]

    def depends_on(self, start: int, upstream: int) -> bool:
        """Return whether `start` depends on `upstream`, directly or not.

        Each node must be listed after its upstreams.
        """
        seen, pending = set[int](), [start]
        while pending and upstream not in seen:
            fresh = {each for each in self.direct[pending.pop()] if each >= upstream} - seen
            seen |= fresh
            pending += fresh
        return upstream in seen


def by_data_flow(dtp: str, nodes: Sequence[Node]) -> list[Node]:
    """Reorder nodes that are in order by code, so that in each level a dataset's writers come before its readers."""
    graph = flow_graph(nodes)
    try:
        graph.prepare()
    except CycleError as error:
        members = [nodes[each].name for each in error.args[1][1:] if each >= 0]
        raise Refusal(
            f"The data flow of {dtp} has a cycle: {' → '.join([*members, members[0]])}. Each of these needs the one "
            "before it to run first. Put them in different levels, or set the Order to code."
        ) from None
    placed: list[Node] = []
    ready: list[tuple[tuple[object, ...], int]] = []
    while graph.is_active():
        fresh = graph.get_ready()
        for position in (each for each in fresh if each >= 0):
            heapq.heappush(ready, (priority(nodes[position]), position))
        if junctions := [each for each in fresh if each < 0]:
            graph.done(*junctions)
        else:
            graph.done(position := heapq.heappop(ready)[1])
            placed.append(nodes[position])
    return placed


def priority(node: Node) -> tuple[object, ...]:
    """Return a node's sort key. A node with unknown reads may read anything, so it comes last in its level."""
    return node.level, any(read.name == EVERY for read in node.reads), sort_key(0, (node.members or [node.code])[0])


def flow_graph(nodes: Sequence[Node]) -> TopologicalSorter[int]:
    """Build the data flow graph, whose vertices are node positions.

    Negative vertices join many writers to many readers, which avoids an edge for each pair.
    """
    upstreams, graph = Upstreams(nodes), TopologicalSorter[int]()
    # For each level and dataset: the nodes that only write it, those that write and read it, and those that only read.
    stages: dict[tuple[int, Table], tuple[list[int], ...]] = defaultdict(lambda: ([], [], []))
    for position, node in enumerate(nodes):
        graph.add(position, *upstreams.direct[position])
        reads, writes = tables(node.reads), tables(node.writes)
        for table in sorted(reads | writes):
            stages[node.level, table][(table in reads) + (table not in writes)].append(position)
    junction = 0
    for (_, table), groups in stages.items():
        for earlier, later in pairwise(filter(None, groups)):
            graph.add(junction := junction - 1, *earlier)
            for position in later:
                graph.add(position, junction)
        # Writers of one part run in order of code. Writers of two typologies read each other's rows: a cycle.
        for first, second in pairwise(groups[1]):
            is_same_part = parts_written(nodes[first], table) & parts_written(nodes[second], table)
            if not (is_same_part or upstreams.depends_on(second, first)):
                graph.add(first, second)
                graph.add(second, first)
    return graph


def early_readers(blocks: Sequence[Block], block: Block, written: set[Table]) -> Iterator[EarlyReader]:
    """Yield the early readers of a block that is ordered by code.

    `written` contains the tables that the DTP writes before this block. The block's own writes are added to it.
    """
    nodes, upstreams = block.nodes, Upstreams(block.nodes)
    writers: dict[tuple[int, Table], list[int]] = defaultdict(list)
    for position, node in enumerate(nodes):
        for table in tables(node.writes):
            writers[node.level, table].append(position)
    for position, node in enumerate(nodes):
        for table in sorted(tables(node.reads) - written):
            own_parts = parts_written(node, table)
            later = [each for each in writers[node.level, table] if not own_parts & parts_written(nodes[each], table)]
            if later and not any(upstreams.depends_on(each, position) for each in later):
                yield EarlyReader(block.dtp, node.name, nodes[later[0]].name, table[1])
        if node.kind == "loop" and node.block is not None:
            yield from early_readers(blocks, blocks[node.block], written)
        written |= tables(node.writes)
