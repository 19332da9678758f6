"""Linking nodes, so that every order which the links allow gives the result of list order."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from tasks.planning.plan import Node


def link(nodes: Sequence[Node], overlap_levels: bool) -> list[Node]:
    """Fill in the followers of nodes that are in list order. Gates between levels keep the links few."""
    if overlap_levels:
        link_conflicts(nodes, 0)
        return list(nodes)
    linked: list[Node] = []
    last_of_level: list[Node] = []
    for level, group in groupby(nodes, key=lambda node: node.level):
        members = list(group)
        if len(last_of_level) > 1 and len(members) > 1:
            for node in last_of_level:
                node.followers.append(len(linked))
            last_of_level = [Node("gate", "", level)]
            linked += last_of_level
        first_of_level = link_conflicts(members, len(linked))
        for node in last_of_level:
            node.followers += first_of_level
        linked += members
        last_of_level = [node for node in members if not node.followers]
    return linked


def link_conflicts(nodes: Sequence[Node], offset: int) -> list[int]:
    """Link each node to its upstreams and to earlier conflicting nodes. Return the positions that wait for none.

    Sets of nodes are the bits of an integer. A link that others imply is left out, so that a thousand writers
    of one dataset form a chain and not half a million links.
    """
    nodes_by_label: dict[str, int] = defaultdict(int)
    by_code: dict[str, int] = {}
    lineage: list[int] = []
    free = []
    for index, node in enumerate(nodes):
        resources, bit, awaited = node.resources, 1 << index, 0
        for label in resources.conflicting_labels():
            awaited |= nodes_by_label.get(label, 0)
        for code in node.after:
            awaited |= by_code.get(code, 0)
        if not awaited:
            free.append(offset + index)
        ancestors = bit
        while awaited:
            latest = awaited.bit_length() - 1
            nodes[latest].followers.append(offset + index)
            ancestors |= lineage[latest]
            awaited &= ~ancestors
        lineage.append(ancestors)
        for label in resources.labels():
            nodes_by_label[label] |= bit
        by_code |= dict.fromkeys(node.members or [node.code], bit)
    return free
