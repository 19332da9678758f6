"""Time one tool on one graph shape, using the timestamps in the rows that it wrote."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import psycopg

from benchmarks.bench import Bench, expect, seconds
from benchmarks.shapes import ROWS, Shape, workspace


class Timing(NamedTuple):
    steps: float
    command: float


@dataclass(frozen=True)
class Contestant:
    run: Callable[[Shape], object]
    connection: psycopg.Connection[Any]
    schema: str
    settle: Callable[[], object] = lambda: None

    def time(self, shape: Shape) -> Timing:
        [(before,)] = self.connection.execute("select now()")
        command = seconds(self.run, shape)
        self.settle()
        starts, ends = [], []
        for step in shape.steps:
            summary = "count(*), count(distinct id), min(depth), max(depth), min(started) > %s"
            query = f"select {summary}, min(started), max(finished) from {self.schema}.{step.table}"
            [(*found, started, finished)] = self.connection.execute(query, [before], prepare=False)
            expect(f"{self.schema}.{step.table}", found, [ROWS, ROWS, step.depth, step.depth, True])
            starts.append(started)
            ends.append(finished)
        return Timing((max(ends) - min(starts)).total_seconds(), command)


def tierflow(bench: Bench, code: str, *shapes: Shape) -> Contestant:
    bench.define(code, **workspace(*shapes))
    bench.cli("run", code, "seed")
    return Contestant(lambda shape: bench.cli("run", code, shape.name, "--force"), bench.data, code)
