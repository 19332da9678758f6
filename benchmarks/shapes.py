"""Graphs of small steps, described once for every contestant. Each step refills a table of 100 rows."""

from dataclasses import dataclass
from typing import Any

ROWS = 100
COLUMNS = {"id": "integer", "depth": "integer", "started": "timestamptz", "finished": "timestamptz"}
SEED = f"select id, 0 as depth, now() as started, now() as finished from generate_series(1, {ROWS}) as id"
CRITICAL_PATH = 1.3


@dataclass(frozen=True)
class Step:
    """One step of a graph. In `query`, {source} is the table that it reads: its upstream's, or else the seed."""

    table: str
    query: str
    upstream: str | None = None
    depth: int = 1


@dataclass(frozen=True)
class Shape:
    name: str
    steps: list[Step]


def refill(sleep: float = 0) -> str:
    """Return a step's query. It records PostgreSQL's time, so one clock times all tools and stale rows are found."""
    columns = "id, depth + 1 as depth, statement_timestamp() as started, clock_timestamp() as finished"
    return f"select {columns} from {{source}}" + f" cross join pg_sleep({sleep})" * bool(sleep)


def line(name: str, sleeps: list[float]) -> list[Step]:
    return [
        Step(f"{name}_{place}", refill(sleep), f"{name}_{place - 1}" if place > 1 else None, place)
        for place, sleep in enumerate(sleeps, 1)
    ]


def chain(length: int = 50) -> Shape:
    return Shape("chain", line("chain", [0] * length))


def wide(width: int = 200, name: str = "wide") -> Shape:
    return Shape(name, [Step(f"{name}_{place}", refill()) for place in range(width)])


def uneven() -> Shape:
    """Return four chains, each with its one slow step on a different level."""
    lines = [line(f"uneven_{slow}", [1 if place == slow else 0.1 for place in range(4)]) for slow in range(4)]
    return Shape("uneven", [step for steps in lines for step in steps])


def dtp(shape: Shape, **more: object) -> dict[str, Any]:
    activities = [
        refilling(step.table, step.query.format(source=step.upstream or "seed"), level=step.depth)
        for step in shape.steps
    ]
    return {"code": shape.name, "overlap_levels": shape.name == "uneven", "activities": activities, **more}


def refilling(table: str, query: str, **more: object) -> dict[str, Any]:
    return {"code": table, "target": table, "empty": True, "operations": [{"insert": query}], **more}


def workspace(*shapes: Shape) -> dict[str, Any]:
    """Return a workspace file's content. Run the DTP `seed` first."""
    tables = ["seed", *(step.table for shape in shapes for step in shape.steps)]
    return {
        "datasets": [{"code": table, "columns": COLUMNS} for table in tables],
        "dtps": [{"code": "seed", "activities": [refilling("seed", SEED)]}, *map(dtp, shapes)],
    }
