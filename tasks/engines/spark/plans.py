"""Spark's plan of a query, in the form in which the pages show PostgreSQL's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from workspaces.warehouse.query_plans import PlanNode, QueryPlan

ACTIONS = {
    **dict.fromkeys(["FileScan", "Scan", "BatchScan"], "Reads a table or files"),
    **dict.fromkeys(["HashAggregate", "ObjectHashAggregate", "SortAggregate"], "Groups"),
    **dict.fromkeys(["BroadcastHashJoin", "ShuffledHashJoin"], "Joins through a hash table"),
    **dict.fromkeys(["BroadcastNestedLoopJoin", "CartesianProduct"], "Joins by comparing every pair of rows"),
    **dict.fromkeys(["CollectLimit", "GlobalLimit", "LocalLimit", "TakeOrderedAndProject"], "Keeps the first rows"),
    "SortMergeJoin": "Joins two sorted inputs",
    "Exchange": "Moves rows between the executors",
    "BroadcastExchange": "Sends all its rows to every executor",
    "Window": "Computes window functions",
    "Project": "Computes values",
    "Filter": "Filters",
    "Sort": "Sorts",
    "Range": "Generates numbers",
    "Union": "Puts its inputs together",
}
WRAPPERS = re.compile(r"AdaptiveSparkPlan|WholeStageCodegen|InputAdapter|ColumnarToRow|AQEShuffleRead|\w+QueryStage")
LINE = re.compile(r"(?m)^(?P<indent>(?:[ :+][ -] )*)(?:\*\(\d+\) |!)?(?P<kind>[A-Z]\w+) ?(?P<details>.*)$")
SCAN_SETTINGS = re.compile(r" Batched: .*PushedFilters: ")
INTERNALS = re.compile(r"#\d+L?|, \[plan_id=\d+\]|, ReadSchema: .*")
ROW_COUNTS = ("numOutputRows", "shuffleRecordsWritten")


def estimated_plan(explained: str) -> QueryPlan:
    """Read the text of a physical plan. It has no estimates."""
    lines = [
        PlanNode(
            len(line["indent"]) // 3,
            ACTIONS.get(line["kind"], line["kind"]),
            line["kind"],
            [_readable(line["details"])] if line["details"] else [],
            rows=None,
            repeats=1,
            share=0,
        )
        for line in LINE.finditer(explained)
    ]
    return QueryPlan(list(_unwrapped(lines)), shares_of="")


def measured_plan(operators: Sequence[Any], seconds: float) -> QueryPlan:
    """Read the metrics of a query that has run. Not every operator has a time, so the shares are of rows."""
    inputs = defaultdict(list)
    for operator in operators[1:]:
        inputs[operator.parent].append(operator)

    def nodes(operator: Any, depth: int) -> Iterator[PlanNode]:
        kind, metrics = operator.name.partition(" ")[0], operator.execution_metrics
        rows = next((metrics[name].value for name in ROW_COUNTS if name in metrics), None)
        details = [operator.name.partition(" ")[2].strip()]
        yield PlanNode(depth, ACTIONS.get(kind, kind), kind, list(filter(None, details)), rows, 1, rows or 0)
        for each in inputs.pop(operator.plan_id, ()):
            yield from nodes(each, depth + 1)

    return QueryPlan(list(_unwrapped(list(nodes(operators[0], 0)))) if operators else [], seconds, "rows").weighed()


def _readable(details: str) -> str:
    return INTERNALS.sub("", SCAN_SETTINGS.sub(" where ", details)).removesuffix(" where []")


def _unwrapped(nodes: Sequence[PlanNode]) -> Iterator[PlanNode]:
    wrappers: list[int] = []
    for node in nodes:
        wrappers = [depth for depth in wrappers if depth < node.depth]
        if WRAPPERS.fullmatch(node.kind):
            wrappers.append(node.depth)
        else:
            node.depth -= len(wrappers)
            yield node
