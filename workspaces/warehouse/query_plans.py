"""PostgreSQL's plan of a statement, as nodes that a person can read, each with its share of the cost."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import quoted

Explained = dict[str, Any]
"""One node of EXPLAIN's JSON."""

MIN_ROWS_FOR_INDEX = 10_000
MAX_SHARE_OF_ROWS = 0.05
MIN_SHARE_OF_COST = 0.1
MAX_INDEX_COLUMNS = 3
ACTIONS = {
    "Seq Scan": "Reads all of {}",
    "Index Scan": "Looks up rows of {} in an index",
    "Index Only Scan": "Looks up values of {} in an index",
    "Bitmap Heap Scan": "Reads the rows of {} that an index has found",
    "Bitmap Index Scan": "Searches an index",
    "CTE Scan": "Reads the result of a WITH query",
    "Function Scan": "Reads the rows of a function",
    "Subquery Scan": "Reads the rows of a subquery",
    "Values Scan": "Reads a list of values",
    "Nested Loop": "Joins by repeating its second input for each row of its first",
    "Hash Join": "Joins through a hash table",
    "Merge Join": "Joins two sorted inputs",
    "Hash": "Builds a hash table",
    "Sort": "Sorts",
    "Incremental Sort": "Sorts",
    "Aggregate": "Aggregates",
    "Group": "Groups",
    "WindowAgg": "Computes window functions",
    "Unique": "Removes duplicates",
    "Limit": "Keeps the first rows",
    "Append": "Puts its inputs together",
    "Gather": "Collects rows from parallel processes",
    "Gather Merge": "Collects sorted rows from parallel processes",
    "Materialize": "Keeps rows in order to read them again",
    "Memoize": "Remembers the rows of each lookup",
    "Result": "Computes values",
    "ModifyTable": "Writes {}",
}
DETAILS = {
    **dict.fromkeys(("Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "Join Filter"), "on"),
    **dict.fromkeys(("Filter", "One-Time Filter"), "where"),
    **dict.fromkeys(("Sort Key", "Group Key"), "by"),
}
TABLES = """
    select schema, name, root_schema.nspname::text, root.relname::text, greatest(part.reltuples, 0),
        greatest(root.reltuples, part.reltuples),
        array(select to_jsonb(tierflow.index_columns(indexrelid)) from pg_index where indrelid = part.oid)
    from unnest(%s::text[], %s::text[]) as wanted(schema, name)
    join pg_class part on part.oid = to_regclass(format('%%I.%%I', schema, name))
    join pg_class root on root.oid = coalesce(pg_partition_root(part.oid), part.oid)
    join pg_namespace root_schema on root_schema.oid = root.relnamespace
"""
NAME = r'(?:[a-z_][a-z0-9_$]*|"(?:[^"]|"")*")'
COLUMN = rf"(?P<alias>{NAME})\.(?P<column>{NAME})"
CAST = re.compile(r"::[a-z]+(?: (?:precision|with|without|time|zone))*(?:\[\])?")


class StoredTable(NamedTuple):
    """A table that a plan reads, which may be one partition of its dataset."""

    schema: str
    dataset: str
    rows: float
    dataset_rows: float
    indexes: list[list[str]]


class MissingIndex(NamedTuple):
    schema: str
    dataset: str
    columns: tuple[str, ...]


@dataclass
class PlanNode:
    depth: int
    action: str
    kind: str
    """The engine's name for the node."""
    details: list[str]
    rows: int | None
    repeats: int
    share: float
    """Its own share of the statement's cost or time, without that of its inputs."""
    partition_of: tuple[str, str] | None = None
    partitions: int = 1
    index: MissingIndex | None = None
    is_costliest: bool = False


@dataclass
class QueryPlan:
    nodes: list[PlanNode] = field(default_factory=list)
    seconds: float | None = None
    """The time that the statement took, if it was run."""
    shares_of: str = "cost"
    """What the nodes have shares of: "cost", "time", "rows", or nothing."""

    def weighed(self) -> Self:
        """Make the nodes' shares add up to 1, and mark the largest."""
        if total := sum(node.share for node in self.nodes):
            for node in self.nodes:
                node.share /= total
            max(self.nodes, key=lambda node: node.share).is_costliest = len(self.nodes) > 1
        return self

    @property
    def missing_indexes(self) -> list[MissingIndex]:
        return list(dict.fromkeys(node.index for node in self.nodes if node.index and node.share >= MIN_SHARE_OF_COST))


def plan_of(connection: Connection, owner: Connection, statement: str, is_run: bool = False) -> QueryPlan:
    """Plan one statement on a login's connection. It is sent as a parameter, and can only read."""
    explaining = f"explain (format json, verbose, analyze {is_run}) {statement}"
    [(text,)] = connection.execute("select tierflow.value(%s)", [explaining])
    [explained] = json.loads(text)
    named = {(each["Schema"], each["Relation Name"]) for each in _walk(explained["Plan"]) if "Relation Name" in each}
    found = owner.execute(TABLES, [[schema for schema, _ in named], [name for _, name in named]])
    tables = {(schema, name): StoredTable(*rest) for schema, name, *rest in found}
    nodes = _without_partitions(_nodes(explained["Plan"], tables, depth=0, share=1, repeats=1))
    max(nodes, key=lambda node: node.share).is_costliest = len(nodes) > 1
    return QueryPlan(nodes, explained["Execution Time"] / 1000, "time") if is_run else QueryPlan(nodes)


def _walk(node: Explained) -> Iterator[Explained]:
    yield node
    for child in node.get("Plans", ()):
        yield from _walk(child)


def _nodes(
    node: Explained, tables: Mapping[tuple[str, str], StoredTable], depth: int, share: float, repeats: float
) -> Iterator[PlanNode]:
    children = node.get("Plans", [])
    runs = [_runs(node, child) for child in children]
    costs = [_cost(child) * count for child, count in zip(children, runs, strict=True)]
    # Under a limit, the inputs cost more than the node, because they do not run to their end.
    total = max(_cost(node), sum(costs)) or 1
    table, kind = tables.get((node.get("Schema", ""), node.get("Relation Name", ""))), str(node["Node Type"])
    name = table.dataset.partition("$")[0] if table else node.get("Relation Name", "")
    yield PlanNode(
        depth,
        ACTIONS.get(kind, kind).format(name),
        kind,
        [f"{word} {_readable(node[key])}" for key, word in DETAILS.items() if key in node],
        round(_rows(node)),
        round(repeats),
        share * (1 - sum(costs) / total),
        (table.schema, table.dataset) if table and table.dataset != node["Relation Name"] and not children else None,
        index=_missing_index(node, table) if table and kind == "Seq Scan" else None,
    )
    for child, count, cost in zip(children, runs, costs, strict=True):
        yield from _nodes(child, tables, depth + 1, share * cost / total, repeats * count)


def _cost(node: Explained) -> float:
    """Return the cost of running the node once: its time if that was measured, or else the planner's estimate."""
    return float(node["Actual Total Time" if "Actual Total Time" in node else "Total Cost"])


def _rows(node: Explained) -> float:
    return float(node["Actual Rows" if "Actual Rows" in node else "Plan Rows"])


def _runs(parent: Explained, child: Explained) -> float:
    """Return how often the child runs each time that its parent runs."""
    role = child["Parent Relationship"]
    if "Actual Loops" in child:
        is_parallel = parent["Node Type"].startswith("Gather")
        return 1 if is_parallel else float(child["Actual Loops"] / max(parent["Actual Loops"], 1))
    if (
        parent["Node Type"] == "Nested Loop"
        and role == "Inner"
        and child["Node Type"] not in ("Materialize", "Memoize")
    ):
        return float(next(each["Plan Rows"] for each in parent["Plans"] if each["Parent Relationship"] == "Outer"))
    if role == "SubPlan" and f"hashed {child['Subplan Name']}" not in str(parent.get("Filter", parent.get("Output"))):
        # The plan does not say how often a subquery runs, but its parent's cost includes all runs.
        repeated = sum(_cost(each) for each in parent["Plans"] if each["Parent Relationship"] == role)
        others = sum(map(_cost, parent["Plans"])) - repeated
        return max((_cost(parent) - others) / max(repeated, 0.01), 1)
    return 1


def _readable(expression: str | list[str]) -> str:
    text = expression if isinstance(expression, str) else ", ".join(expression)
    return "".join(each if each.startswith("'") else CAST.sub("", each) for each in re.split("('[^']*')", text))


def _missing_index(scan: Explained, table: StoredTable) -> MissingIndex | None:
    """Return an index for a scan that keeps few rows of a large table, by comparing columns with values."""
    condition = re.sub("'[^']*'", "''", scan.get("Filter", ""))
    kept = _rows(scan) * (2 if scan.get("Parallel Aware") else 1)
    if table.dataset_rows < MIN_ROWS_FOR_INDEX or kept > table.rows * MAX_SHARE_OF_ROWS or " OR " in condition:
        return None
    own = {scan["Alias"], quoted(scan["Alias"])}
    joined, equal, ranged = list[str](), list[str](), list[str]()
    for test in condition.split(" AND "):
        sides = re.fullmatch(r"\(*(?P<left>.+?) (?P<operator>=|[<>]=?) (?P<right>.+?)\)*", test)
        # A column inside a function or a cast cannot be found through an index.
        for side, other in ((sides["left"], sides["right"]), (sides["right"], sides["left"])) if sides else ():
            others = {each["alias"] for each in re.finditer(COLUMN, other)}
            if sides and (found := re.fullmatch(COLUMN, side)) and found["alias"] in own and not others & own:
                name = found["column"][1:-1].replace('""', '"') if found["column"][0] == '"' else found["column"]
                (ranged if sides["operator"] != "=" else joined if others else equal).append(name)
    columns = list(dict.fromkeys(joined or [*equal, *ranged[:1]]))[:MAX_INDEX_COLUMNS]
    if not columns or any(set((index or [])[: len(columns)]) == set(columns) for index in table.indexes):
        return None
    return MissingIndex(table.schema, table.dataset, tuple(columns))


def _without_partitions(nodes: Iterable[PlanNode]) -> list[PlanNode]:
    """Show the same scan of several partitions of a dataset as one node."""
    shown: list[PlanNode] = []
    kinds: dict[int, str] = {}
    for node in nodes:
        kinds[node.depth] = node.kind
        last = shown[-1] if node.partition_of and kinds.get(node.depth - 1) in ("Append", "Merge Append") else None
        if last and (last.partition_of, last.kind, last.depth) == (node.partition_of, node.kind, node.depth):
            last.rows = (last.rows or 0) + (node.rows or 0)
            last.share, last.index = last.share + node.share, last.index or node.index
            last.partitions += 1
        else:
            shown.append(node)
    return shown
