"""Benchmarks of reuse: a DTP of 200 activities, in ten parts that each read an input of their own."""

import json
from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, expect, seconds
from benchmarks.peers.dbt import Dbt
from benchmarks.peers.peer import SCHEMA
from benchmarks.report import Figure, Result
from benchmarks.shapes import ROWS, refilling

PARTS = 10
COLUMNS = {"id": "integer", "amount": "integer"}
QUERY = "select id, amount + 1 as amount from {}"


def measure(bench: Bench) -> Iterator[Result]:
    inputs = [f"input_{part}" for part in range(PARTS)]
    sources = {f"step_{number}": inputs[number % PARTS] for number in range(bench.sized(200))}
    activities = [refilling(table, QUERY.format(source)) for table, source in sources.items()]
    datasets = [{"code": code, "columns": COLUMNS} for code in [*inputs, *sources]]
    bench.define("reuse", datasets=datasets, dtps=[{"code": "main", "activities": activities}])
    for code in inputs:
        load(bench, code, 0)
    timed_run(bench, set(sources))

    def after_one_load() -> float:
        load(bench, inputs[0], 1)
        return timed_run(bench, {table for table, source in sources.items() if source == inputs[0]})

    contestants = {
        "unchanged": lambda: timed_run(bench, set()),
        "one input": after_one_load,
        "forced": lambda: timed_run(bench, set(sources), "--force"),
    }
    with Dbt(bench, "reuse") as dbt:
        for code in inputs:
            rows = f"select id, 0 as amount from generate_series(1, {ROWS}) as id"
            dbt.connection.execute(f"create table {SCHEMA}.{code} as {rows}")
        dbt.project("main", {table: QUERY.format(f"{SCHEMA}.{source}") for table, source in sources.items()})
        dbt.build("main")
        times = bench.medians(contestants | {"dbt": lambda: seconds(dbt.build, "main")})
    bench.expect("select min(a.amount), max(b.amount) from reuse.step_0 a, reuse.step_1 b", 2, 1)
    work, forced = f"{len(sources)} unchanged activities, whole command", ("with --force", times["forced"])
    yield Figure(work, times["unchanged"], base=(Dbt.title(), times["dbt"]), least=10)
    yield Figure(work, times["unchanged"], base=forced)
    yield Figure(f"After a load of one of {PARTS} inputs: only its part runs", times["one input"], base=forced)


def load(bench: Bench, code: str, amount: int) -> None:
    path = bench.folder / "input.csv"
    path.write_text("id,amount\n" + "".join(f"{number},{amount}\n" for number in range(ROWS)))
    bench.cli("load", "reuse", code, path)


def timed_run(bench: Bench, running: set[str], *options: str) -> float:
    """Time the whole command, and check that exactly these activities ran."""
    reports: list[Any] = []
    taken = seconds(lambda: reports.append(bench.cli("run", "reuse", "main", "--json", *options)))
    ran = {entry["code"] for entry in json.loads(reports[0])["activities"] if not entry["reused"]}
    expect("the activities that ran", ran, running)
    return taken
