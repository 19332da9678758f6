"""Measure whether the cost of one activity, pass or date stays the same among many."""

import re
import time
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from statistics import mean

from django.db.models import Min, QuerySet
from django.db.models.functions import Now

from benchmarks import contest, ledger, shapes
from benchmarks.bench import Bench, expect, seconds
from benchmarks.report import Figure, Result, each
from benchmarks.runs import seconds_until_all_ended
from benchmarks.usage import sampling_memory
from tasks.models import Run, Schedule
from tests.installation import wait_for


def measure(bench: Bench) -> Iterator[Result]:
    return each(bench, planning, loops, scripts, streaming, backfill, activities, schedules)


def activities(bench: Bench) -> Iterator[Figure]:
    few, many = shapes.wide(bench.sized(200), "few"), shapes.wide(bench.sized(5000), "many")
    tierflow = contest.tierflow(bench, "many", few, many)

    def cost(shape: shapes.Shape) -> float:
        return 1000 * tierflow.time(shape).steps / len(shape.steps)

    cost(few), cost(many)
    costs = bench.medians({shape.name: partial(cost, shape) for shape in (few, many)})
    base = (f"of {len(few.steps)}", costs["few"])
    yield Figure(f"One activity of {len(many.steps):,}", costs["many"], "ms", base, most=1.5)


def planning(bench: Bench) -> Iterator[Figure]:
    count = bench.sized(1000)
    bench.define("planned", **ledger.workspace(count))

    def plan() -> None:
        expect(
            "activities in the plan", len(set(re.findall(r"step_\d+", bench.cli("plan", "planned", "close")))), count
        )

    taken = bench.medians({"plan": partial(seconds, plan)})["plan"]
    yield Figure(f"Planning {count:,} activities, the whole `plan` command", taken, most=1)


def loops(bench: Bench) -> Iterator[Figure]:
    sizes = {"short": bench.sized(1000), "long": bench.sized(10_000)}
    bench.define("loops", datasets=[ledger.PASSES], dtps=[ledger.loop(*pair) for pair in sizes.items()])

    def cost(code: str) -> float:
        bench.data.execute("truncate loops.passes")
        passes, span = sizes[code], bench.span("loops", code)
        bench.expect("select count(*), count(distinct n), max(n) from loops.passes", passes, passes, passes)
        return 1000 * span / passes

    costs = bench.medians({code: partial(cost, code) for code in sizes})
    base = (f"of {sizes['short']:,}", costs["short"])
    yield Figure(f"One pass of {sizes['long']:,}", costs["long"], "ms", base, most=1.2)


def scripts(bench: Bench) -> Iterator[Figure]:
    count, extras = 10, {"bare": [], "Python": [{"python": "print(1)"}], "Shell": [{"shell": "echo 1"}]}
    dtps = [
        {
            "code": name,
            "activities": [
                {"code": f"a{n}", "target": "passes", "operations": [*extra, {"insert": "select 1 as n"}]}
                for n in range(count)
            ],
        }
        for name, extra in extras.items()
    ]
    bench.define("scripts", datasets=[ledger.PASSES], dtps=dtps)
    spans = bench.medians({name: partial(bench.span, "scripts", name) for name in extras})
    bench.expect("select count(*) from scripts.passes", count * len(extras) * bench.repeat)
    for name in ("Python", "Shell"):
        yield Figure(f"A trivial {name} operation adds", 1000 * (spans[name] - spans["bare"]) / count, "ms", most=100)


def streaming(bench: Bench) -> Iterator[Figure]:
    rows = bench.sized(1_000_000)
    query = f"select n, md5(n::text) as label, n / 100.0 as amount from generate_series(1, {rows}) as n"
    script = f'write({{**row, "n": row["n"] * 2}} for row in query("{query}"))'
    bench.define(
        "streams",
        datasets=[{"code": "rows", "columns": {"n": "bigint", "label": "text", "amount": "numeric"}}],
        dtps=[{"code": "stream", "activities": [{"code": "a", "target": "rows", "operations": [{"python": script}]}]}],
    )
    with sampling_memory(bench.installation.pid("worker")) as memory:
        span = bench.span("streams", "stream")
    bench.expect("select count(*), sum(n) from streams.rows", rows, rows * (rows + 1))
    yield Figure(f"{rows:,} rows from `query` to `write`", span)
    yield Figure("The memory that this adds, script included", max(memory) - memory[0], "MB", most=200)


def backfill(bench: Bench) -> Iterator[Figure]:
    chain, daily = shapes.chain(), shapes.Shape("daily", shapes.line("daily", [0] * 5))
    tierflow, days = contest.tierflow(bench, "backfills", chain, daily), bench.sized(365)
    dates = ("--from", date(2025, 1, 1), "--to", date(2025, 1, 1) + timedelta(days - 1))
    filling = contest.Contestant(
        lambda _: bench.cli("backfill", "backfills", "daily", "--force", *dates), bench.data, "backfills"
    )
    done = """
        select count(*), extract(epoch from max(s.finished_at) - min(s.started_at))::float from tasks_step s
        join tasks_run r on r.id = s.run_id
        where r.backfill_id = (select max(id) from tasks_backfill) and s.kind = 'activity' and s.state = 'succeeded'
    """

    def cost() -> float:
        filling.time(daily)
        [(count, span)] = bench.application.execute(done)
        expect("activities of the backfill", count, 5 * days)
        return float(1000 * span / count)

    def chain_cost() -> float:
        """Return a mean, as for the backfill. One short run would seldom include a vacuum or a new log segment."""
        return 1000 * mean(tierflow.time(chain).steps for _ in range(bench.sized(10))) / len(chain.steps)

    chain_cost()
    costs = bench.medians({"chain": chain_cost, "backfill": cost})
    base = ("of the chain", costs["chain"])
    yield Figure(f"One activity of a {days}-day backfill of five", costs["backfill"], "ms", base, most=1.5)


def schedules(bench: Bench) -> Iterator[Figure]:
    count = bench.sized(1000)
    stamp = [{"code": "a", "target": "stamps", "operations": [{"insert": "select clock_timestamp() as stamped"}]}]
    rare = [
        {"code": f"rare_{n}", "schedule": {"cron": f"{n % 60} 3 29 2 *"}, "activities": stamp} for n in range(1, count)
    ]
    bench.define("schedules", datasets=[{"code": "stamps", "columns": {"stamped": "timestamptz"}}], dtps=rare)
    bench.define("schedules", dtps=[{"code": "due", "schedule": {"cron": "* * * * *"}, "activities": stamp}])
    try:
        (stamped,) = wait_for(lambda: bench.data.execute("table schedules.stamps").fetchone(), 90, "the slot's run")
    finally:
        bench.define("schedules", dtps=[{"code": "due"}])
    # Other benchmarks leave old slots and failed runs in the same installation.
    runs = Run.objects.filter(dtp__workspace__code="schedules")
    slot = runs.aggregate(first=Min("scheduled_at"))["first"]
    yield Figure(
        f"From a slot to its first statement, among {count:,} schedules", (stamped - slot).total_seconds(), most=1
    )
    taken = all_due_at_once(bench, runs.exclude(dtp__code="due"), count - 1)
    yield Figure(f"{count - 1:,} slots at once on one dataset, until all have run", taken)


def all_due_at_once(bench: Bench, runs: QuerySet[Run], count: int) -> float:
    Schedule.objects.filter(dtp__workspace__code="schedules", dtp__code__startswith="rare_").update(next_at=Now())
    while runs.filter(state=Run.State.SUCCEEDED).count() < count:
        expect("failed runs", runs.filter(state=Run.State.FAILED).count(), 0)
        time.sleep(1)
    bench.expect("select count(*) from schedules.stamps", count + 1)
    return seconds_until_all_ended(runs)
