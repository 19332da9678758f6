"""Benchmarks of statements over millions of rows, compared with the same statements sent directly to PostgreSQL."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from django.conf import settings

from benchmarks.bench import Bench, expect, seconds
from benchmarks.flights import COLUMNS, ROWS, flights_file
from benchmarks.peers.dbt import Dbt
from benchmarks.peers.peer import SCHEMA
from benchmarks.report import Figure, Result, each
from benchmarks.shapes import refilling
from benchmarks.usage import sampling_memory

NARROW = {"id": "bigint", "carrier": "text", "dest": "text", "arr_delay": "integer", "time_hour": "timestamptz"}
SOURCES = {
    "flights": (
        {"id": "bigint"} | COLUMNS,
        "select row_number() over () as id, once.* from generate_series(1, 10) cross join heavy.once",
    ),
    "planes": (
        {"tailnum": "text", "maker": "text"},
        "select distinct tailnum, right(tailnum, 1) as maker from heavy.once where tailnum is not null",
    ),
    "weather": (
        {"origin": "text", "time_hour": "timestamptz", "wind": "integer"},
        "select origin, time_hour, count(*)::integer % 8 as wind from heavy.once group by 1, 2",
    ),
}
QUERIES = {
    "aggregation": (
        {"carrier": "text", "origin": "text", "month": "integer", "flights": "bigint", "delay": "numeric"},
        "select carrier, origin, month, count(*) as flights, avg(arr_delay) as delay "
        "from heavy.flights group by 1, 2, 3",
    ),
    "joins": (
        {"maker": "text", "wind": "integer", "dest": "text", "flights": "bigint", "miles": "bigint"},
        "select p.maker, w.wind, f.dest, count(*) as flights, sum(f.distance) as miles from heavy.flights f "
        "join heavy.planes p on p.tailnum = f.tailnum "
        "join heavy.weather w on w.origin = f.origin and w.time_hour = f.time_hour group by 1, 2, 3",
    ),
}


def measure(bench: Bench) -> Iterator[Result]:
    bench.define("heavy", datasets=[{"code": "once", "columns": COLUMNS}])
    bench.cli("load", "heavy", "once", flights_file(bench), "--null", "NA")
    for code, (columns, query) in SOURCES.items():
        _define(bench, code, columns, query)
        bench.cli("run", "heavy", code)
        bench.data.execute(f"vacuum analyze heavy.{code}")
    bench.expect("select count(*) from heavy.flights", 10 * bench.sized(ROWS))
    bench.data.execute("create schema bare")
    return each(bench, queries, copying, merging, refills)


def queries(bench: Bench) -> Iterator[Figure]:
    with ExitStack() as stack:
        dbt = stack.enter_context(Dbt(bench, "heavy")) if "dbt" in bench.peers else None
        for code, (columns, query) in QUERIES.items():
            _define(bench, code, columns, query)
            if dbt:
                # dbt reads the same tables as Tierflow.
                dbt.login = dict(settings.DATA_DATABASE)
                dbt.project(code, {code: query})
            yield from _compare(bench, code, query, dbt)


def _compare(bench: Bench, code: str, query: str, dbt: Dbt | None) -> Iterator[Figure]:
    taken = defaultdict(list)
    for _ in range((not bench.quick) + bench.repeat):
        bench.data.execute(f"drop table if exists bare.{code}")
        taken["bare"].append(seconds(bench.data.execute, f"create table bare.{code} as {query}"))
        taken["command"].append(seconds(lambda: taken["activity"].append(bench.span("heavy", code))))
        _expect_same(bench, f"heavy.{code}", f"bare.{code}")
        if dbt:
            taken["dbt"].append(seconds(dbt.build, code))
            taken["model"].append(dbt.model_seconds(code))
            _expect_same(bench, f"{SCHEMA}.{code}", f"bare.{code}")
    warm, work = {name: median(times[-bench.repeat :]) for name, times in taken.items()}, code.capitalize()
    yield Figure(f"{work}, the activity", warm["activity"], base=("`CREATE TABLE AS`", warm["bare"]), most=1.15)
    if dbt:
        yield Figure(f"{work}, the activity", warm["activity"], base=("dbt's model", warm["model"]), most=1)
        yield Figure(f"{work}, whole command", warm["command"], base=("`dbt run`", warm["dbt"]), most=1)


def copying(bench: Bench) -> Iterator[Figure]:
    query = "select * from heavy.flights"
    _define(bench, "copied", SOURCES["flights"][0], query)
    work = f"Copying {10 * bench.sized(ROWS):,} rows"
    yield from _compare_with_bare(bench, work, "copied", f"insert into bare.copied {query}", "truncate {}")


def merging(bench: Bench) -> Iterator[Figure]:
    rows = bench.sized(2_000_000)
    query = f"select {', '.join(NARROW)} from heavy.flights where id <= {rows}"
    activity = {"code": "merged", "target": "merged", "operations": [{"merge": query}]}
    dataset = {"code": "merged", "columns": NARROW, "key": ["id"]}
    bench.define("heavy", datasets=[dataset], dtps=[{"code": "merged", "activities": [activity]}])
    changes = ", ".join(f"{column} = excluded.{column}" for column in NARROW if column != "id")
    statement = f"insert into bare.merged {query} on conflict (id) do update set {changes}"
    half = f"truncate {{0}}; insert into {{0}} (id) select generate_series(2, {rows}, 2); analyze {{0}}"
    yield from _compare_with_bare(bench, f"Merging {rows:,} rows, half of them new", "merged", statement, half)


def _compare_with_bare(bench: Bench, work: str, code: str, statement: str, reset: str) -> Iterator[Figure]:
    bench.data.execute(f"create table bare.{code} (like heavy.{code} including all)")

    def bare() -> float:
        bench.data.execute(reset.format(f"bare.{code}"))
        return seconds(bench.data.execute, statement)

    def ours() -> float:
        bench.data.execute(reset.format(f"heavy.{code}"))
        return bench.span("heavy", code)

    with sampling_memory(bench.installation.pid("worker")) as memory:
        times = bench.medians({"bare": bare, "ours": ours})
    _expect_same(bench, f"heavy.{code}", f"bare.{code}")
    bench.data.execute(f"truncate heavy.{code}, bare.{code}")
    yield Figure(work, times["ours"], base=("the bare statement", times["bare"]), most=1.2)
    yield Figure("The worker's memory meanwhile, at most", max(memory), "MB", ("before", memory[0]), most=1.1)


def refills(bench: Bench) -> Iterator[Figure]:
    rows, tables = bench.sized(1_000_000), ("heavy.refilled", "heavy_reporting.refilled")
    query = f"select {', '.join(NARROW)} from heavy.flights where id <= {rows}"
    _define(bench, "refilled", NARROW, query, update_reporting=True)
    size = "select (pg_total_relation_size(%s) + pg_total_relation_size(%s)) / 2.0 ^ 20"
    bench.cli("run", "heavy", "refilled")
    times, megabytes = [], []
    for _ in range(30):
        times.append(bench.span("heavy", "refilled"))
        megabytes.extend(float(found) for (found,) in bench.data.execute(size, tables))
    for table in tables:
        bench.expect(f"select count(*), max(id) from {table}", rows, rows)
    yield Figure(
        f"Refill 30 of {rows:,} rows and their reporting copy", times[-1], base=("refill 1", times[0]), most=1.3
    )
    yield Figure("The slowest refill", max(times), base=("the median", median(times)))
    base = ("refills 11 to 20", max(megabytes[10:20]))
    yield Figure("Most disk use in refills 21 to 30", max(megabytes[20:]), "MB", base, most=1.1)
    yield Figure("Most disk use in all", max(megabytes), "MB", ("after refill 1", megabytes[0]))


def _define(bench: Bench, code: str, columns: dict[str, str], query: str, **more: object) -> None:
    dtp = {"code": code, "activities": [refilling(code, query, **more)]}
    bench.define("heavy", datasets=[{"code": code, "columns": columns}], dtps=[dtp])


def _expect_same(bench: Bench, table: str, reference: str) -> None:
    digest = "select count(*), sum(hash_record(t)) from {} t"
    found, expected = (bench.data.execute(digest.format(name)).fetchone() for name in (table, reference))
    expect(f"the rows of {table}", found, expected)
