"""DuckDB's plan of a query, in the form in which the pages show PostgreSQL's."""

from collections.abc import Iterator
from typing import Any

from workspaces.warehouse.query_plans import PlanNode, QueryPlan

ACTIONS = {
    **dict.fromkeys(["SEQ_SCAN", "TABLE_SCAN"], "Reads a columnar copy"),
    **dict.fromkeys(["READ_PARQUET", "PARQUET_SCAN"], "Reads Parquet files"),
    **dict.fromkeys(["HASH_GROUP_BY", "PERFECT_HASH_GROUP_BY"], "Groups"),
    **dict.fromkeys(["NESTED_LOOP_JOIN", "BLOCKWISE_NL_JOIN"], "Joins by comparing every pair of rows"),
    **dict.fromkeys(["WINDOW", "STREAMING_WINDOW"], "Computes window functions"),
    **dict.fromkeys(["LIMIT", "STREAMING_LIMIT", "TOP_N"], "Keeps the first rows"),
    "HASH_JOIN": "Joins through a hash table",
    "CROSS_PRODUCT": "Combines every pair of rows",
    "UNGROUPED_AGGREGATE": "Aggregates",
    "PROJECTION": "Computes values",
    "FILTER": "Filters",
    "ORDER_BY": "Sorts",
    "UNION": "Puts its inputs together",
}
DETAILS = {"Conditions": "on", "Condition": "on", "Filters": "where", "Expression": "where", "Order By": "by"}
WRAPPERS = ("RESULT_COLLECTOR", "EXPLAIN_ANALYZE")


def plan_from(explained: Any) -> QueryPlan:
    """Read EXPLAIN's JSON. DuckDB estimates no cost, so without times, a node's share is that of its rows."""
    is_run = isinstance(explained, dict)
    nodes = list(_nodes(explained["operator"] if is_run else explained, 0))
    seconds = explained["query"]["total_time"] if is_run else None
    return QueryPlan(nodes, seconds, "time" if is_run else "rows").weighed()


def _nodes(operators: list[dict[str, Any]], depth: int) -> Iterator[PlanNode]:
    for operator in operators:
        name, facts = operator["name"].strip(), operator.get("extra_info", {})
        if name not in WRAPPERS:
            rows = int(operator.get("intermediate_rows", facts.get("Estimated Cardinality", 0)))
            kind = name.replace("_", " ").capitalize()
            details = [f"{word} {_text(facts[key])}" for key, word in DETAILS.items() if facts.get(key)]
            if "SCAN" in name or "PARQUET" in name:
                details.insert(0, _text(facts.get("Projections", "")))
            share = operator.get("timing", 0 if name == "PROJECTION" else rows)
            yield PlanNode(depth, ACTIONS.get(name, kind), kind, details, rows, 1, share)
        yield from _nodes(operator.get("children", []), depth + (name not in WRAPPERS))


def _text(fact: str | list[str]) -> str:
    return fact if isinstance(fact, str) else ", ".join(fact)
