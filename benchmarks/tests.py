"""Measure `tierflow test` from cold: it creates its own PostgreSQL cluster each time."""

from collections.abc import Iterator

from benchmarks.bench import Bench, expect, seconds
from benchmarks.report import Figure, Result

DTPS, TESTS_OF_EACH = 4, 5
DATASETS = [
    {"code": "orders", "columns": {"id": "integer", "region": "text", "amount": "numeric"}, "key": ["id"]},
    {"code": "totals", "columns": {"region": "text", "amount": "numeric"}},
]
ACTIVITIES = [
    {
        "code": "sum",
        "target": "totals",
        "empty": True,
        "operations": [{"insert": "select region, sum(amount) as amount from orders group by region"}],
    },
    {"code": "check", "level": 2, "operations": [{"check": {"query": "select * from totals where amount < 0"}}]},
]


def small_test(number: int) -> dict[str, object]:
    orders = [{"id": index, "region": f"r{index % 2}", "amount": number} for index in range(10)]
    totals = [{"region": region, "amount": 5 * number} for region in ("r0", "r1")]
    return {"code": f"t{number}", "given": {"orders": orders}, "expect": {"totals": totals}}


def measure(bench: Bench) -> Iterator[Result]:
    tests, count = list(map(small_test, range(TESTS_OF_EACH))), DTPS * TESTS_OF_EACH
    dtps = [{"code": f"d{number}", "activities": ACTIVITIES, "tests": tests} for number in range(DTPS)]
    path = bench.workspace_file("tested", datasets=DATASETS, dtps=dtps)

    def run(summary: str, *options: str) -> None:
        expect("the summary", bench.cli("test", path, *options).splitlines()[-1], summary)

    times = bench.medians(
        {
            "one": lambda: seconds(run, "1 test: 1 passed.", "--only", "d0/t1"),
            "all": lambda: seconds(run, f"{count} tests: {count} passed."),
        }
    )
    yield Figure("`tierflow test`, one small test, from cold", times["one"])
    yield Figure(f"`tierflow test`, {count} small tests, from cold", times["all"], most=15)
