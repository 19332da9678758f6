"""Benchmarks of what versions add to a small step, and of what history adds to a large write."""

from collections.abc import Iterator
from functools import partial

from benchmarks import shapes
from benchmarks.bench import Bench
from benchmarks.report import Figure, Result
from config.entry import ROOT

WITHOUT_VERSIONS = """
    create or replace function tierflow.write_counts(part regclass) returns bigint[]
    language sql return null::bigint[];
    create or replace function tierflow.record_activity(job jsonb, before bigint[], copy_before bigint[]) returns jsonb
    language sql return '{}'::jsonb;
"""
COLUMNS = {"id": "integer", "day": "date", "account": "text", "amount": "numeric"}
POSTINGS = """
    select i as id, date '2026-01-01' + i % 365 as day, 'A' || i % 1000 as account, i % 9973 * 0.01 as amount
    from generate_series(1, {rows}) as i
"""


def measure(bench: Bench) -> Iterator[Result]:
    yield small_step(bench)
    yield from large_write(bench)


def small_step(bench: Bench) -> Figure:
    chain = shapes.chain(bench.sized(200))
    bench.define("versions", **shapes.workspace(chain))
    bench.span("versions", "seed")
    bench.span("versions", chain.name)

    def step_milliseconds(functions: str) -> float:
        bench.data.execute(functions)
        # The difference is smaller than the noise of one run, and noise only adds time.
        return min(bench.span("versions", chain.name) for _ in range(3)) / len(chain.steps) * 1000

    real = (ROOT / "workspaces/warehouse/versions.sql").read_text()
    times = bench.medians(
        {"without": partial(step_milliseconds, WITHOUT_VERSIONS), "with": partial(step_milliseconds, real)}
    )
    bench.expect(f"select count(*) from versions.{chain.steps[-1].table}", shapes.ROWS)
    return Figure("a small step with versions", times["with"], "ms", ("without", times["without"]), most=1.1)


def large_write(bench: Bench) -> Iterator[Figure]:
    rows = bench.sized(1_000_000)
    for label, key in (("without a key", []), ("with a key", ["id"])):
        home, settings = f"history{len(key)}", {"plain": 0, "kept": "forever"}
        bench.define(
            home,
            datasets=[
                {"code": code, "columns": COLUMNS, "key": key, "history": each} for code, each in settings.items()
            ],
            dtps=[
                {"code": code, "activities": [shapes.refilling(code, POSTINGS.format(rows=rows))]} for code in settings
            ],
        )
        refills = {code: partial(bench.span, home, code) for code in settings}
        for refill in refills.values():
            refill()
        times = bench.medians(refills)
        bench.expect(
            f"select sum(kept_rows) >= {rows * bench.repeat} from tierflow.versions where schema = '{home}'", True
        )
        yield Figure(
            f"replacing {rows:,} rows {label}, with history", times["kept"], base=("without", times["plain"]), most=2
        )
