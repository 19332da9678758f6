from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.planning.graph import link
from tasks.planning.order import Cycle, list_order
from tasks.planning.plan import Block, Node
from tasks.schema.spec import ActivitySpec
from workspaces.locking.resources import Resource

READS = [Resource("s", "a"), Resource("s", "p"), Resource("s"), Resource("other", "a")]
WRITES = [Resource("s", "a"), Resource("s", "p", "actual"), Resource("s", "p", "budget"), Resource("s", "p")]


def overlap(one, other):
    return one.space == other.space and all(
        "*" in pair or pair[0] == pair[1] for pair in zip(one[1:], other[1:], strict=True)
    )


def conflict(one, other):
    return any(
        overlap(write, each)
        for a, b in ((one, other), (other, one))
        for write in a.writes
        for each in b.reads + b.writes
    )


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 3),
            st.lists(st.sampled_from(READS), max_size=2),
            st.lists(st.sampled_from(WRITES), max_size=1),
        ),
        max_size=10,
    ),
    st.booleans(),
)
def test_a_node_waits_for_all_that_it_must_and_directly_for_nothing_else(drawn, overlap_levels):
    nodes = [
        Node("activity", str(n), level, tuple(reads), tuple(writes))
        for n, (level, reads, writes) in enumerate(sorted(drawn))
    ]
    block = Block("main", link(nodes, overlap_levels))
    for (first, one), (second, other) in combinations(enumerate(block.nodes), 2):
        if "gate" not in (one.kind, other.kind):
            must_wait = conflict(one, other) or (one.level < other.level and not overlap_levels)
            assert second in block.following(first) if must_wait else second not in one.followers


@pytest.mark.parametrize("levels", [lambda n: 1, lambda n: n // 500])
def test_links_grow_with_the_nodes_not_with_their_square(levels):
    for writes in (lambda n: Resource("s", "a"), lambda n: Resource("s", f"t{n}")):
        nodes = link([Node("activity", str(n), levels(n), (), (writes(n),)) for n in range(1000)], False)
        assert sum(len(node.followers) for node in nodes) <= 1000


def order(*activities):
    return [entry.name for entry in list_order([ActivitySpec(**each) for each in activities])]


def test_list_order_reads_digits_as_numbers_ignores_case_and_follows_upstreams():
    plain = [{"code": code} for code in ("A10", "a2", "b", "c")]
    assert order(*plain, {"code": "z", "level": 0}, {"code": "a1", "after": ["b"]}) == [
        "z",
        "a2",
        "A10",
        "b",
        "a1",
        "c",
    ]


def test_a_loop_is_ordered_by_its_first_member():
    assert order({"code": "a"}, {"code": "b", "loop": "x"}, {"code": "c"}, {"code": "d", "loop": "x"}) == [
        "a",
        "loop x",
        "c",
    ]


def test_a_cycle_through_a_loop_is_named():
    with pytest.raises(Cycle, match="loop x"):
        order({"code": "a", "loop": "x"}, {"code": "b", "after": ["a"]}, {"code": "c", "loop": "x", "after": ["b"]})
