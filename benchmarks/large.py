"""Benchmarks of one day's work in a small and in a large dataset, and of loading Parquet files."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from benchmarks import report
from benchmarks.bench import Bench, seconds
from benchmarks.report import Figure, Result

DAY_ROWS = 10_000
FIRST_DAY = date(2024, 1, 1)
COLUMNS = {"id": "bigint", "day": "date", "account": "text", "amount": "numeric(12,2)"}
ONE_DAY = f"""
    select ${{first}} + i as id, '${{day}}' as day, 'A' || i % 1000 as account, i * 0.01 as amount
    from generate_series(0, {DAY_ROWS - 1}) as i
"""
SLICED = {"code": "a", "target": "gl", "slice": "day = '${day}'", "empty": True, "operations": [{"insert": ONE_DAY}]}
PARAMETERS = {"day": {"default": str(FIRST_DAY)}, "first": {"default": "0"}}
DTPS = [
    {"code": "day", "parameters": PARAMETERS, "activities": [SLICED]},
    {"code": "published", "parameters": PARAMETERS, "activities": [SLICED | {"update_reporting": True}]},
    {"code": "publish", "activities": [{"code": "a", "target": "gl", "update_reporting": True}]},
]


def measure(bench: Bench) -> Iterator[Result]:
    yield from report.each(bench, parquet_against_copy, one_day)


def postings(start: int, end: int) -> pa.Table:
    ids = pa.arange(start, end)
    days = pc.add(pc.divide(ids, DAY_ROWS), (FIRST_DAY - date(1970, 1, 1)).days).cast(pa.int32()).cast(pa.date32())
    accounts = pc.binary_join_element_wise("A", pc.bit_wise_and(ids, 1023).cast(pa.string()), "")
    amounts = pc.bit_wise_and(ids, 65535).cast(pa.decimal128(21, 2)).cast(pa.decimal128(12, 2))
    return pa.table([ids, days, accounts, amounts], names=list(COLUMNS))


def written(bench: Bench, start: int, end: int) -> Path:
    path = bench.folder / f"postings_{start}_{end}.parquet"
    parquet.write_table(postings(start, end), path)
    return path


def parquet_against_copy(bench: Bench) -> Iterator[Figure]:
    rows = bench.sized(2_000_000)
    file, text = written(bench, 0, rows), bench.folder / "postings.csv"
    csv.write_csv(postings(0, rows), text)
    bench.define("loaded", datasets=[{"code": "gl", "columns": COLUMNS, "key": ["id"]}])
    bench.data.execute("create table bare_postings (like loaded.gl including indexes)")

    def bare_copy() -> None:
        with bench.data.transaction(), bench.data.cursor() as cursor, text.open("rb") as source:
            cursor.execute("truncate bare_postings")
            with cursor.copy("copy bare_postings from stdin (format csv, header)") as copy:
                while block := source.read(1 << 20):
                    copy.write(block)

    times = bench.medians(
        {"load": partial(seconds, bench.cli, "load", "loaded", "gl", file), "bare": partial(seconds, bare_copy)}
    )
    bench.expect("select (select sum(amount) from loaded.gl) = (select sum(amount) from bare_postings)", True)
    bench.data.execute("drop table bare_postings")
    yield Figure(f"loading {rows:,} rows of Parquet with a key", times["load"], base=("COPY of CSV", times["bare"]))


def one_day(bench: Bench) -> Iterator[Figure]:
    sizes = {"small": bench.sized(1_000_000), "large": bench.sized(10_000_000)}
    for home, rows in sizes.items():
        bench.define(home, datasets=[{"code": "gl", "columns": COLUMNS, "key": ["id"]}], dtps=DTPS)
        bench.cli("load", home, "gl", written(bench, 0, rows))
        bench.cli("run", home, "publish")
    # Otherwise autovacuum would fall into the measurements.
    bench.data.execute("vacuum analyze large.gl, large_reporting.gl, small.gl, small_reporting.gl")
    numbers = count()

    def options() -> list[str]:
        number = next(numbers) % (sizes["small"] // DAY_ROWS)
        return ["--param", f"day={FIRST_DAY + timedelta(number)}", "--param", f"first={number * DAY_ROWS}"]

    def run(dtp: str, home: str) -> float:
        return bench.span(home, dtp, "--force", *options())

    def debug(home: str) -> float:
        return seconds(bench.cli, "run", home, "day", "--debug", *options())

    def load(home: str) -> float:
        return seconds(bench.cli, "load", home, "gl", written(bench, 0, DAY_ROWS), "--replace-by", "day")

    first = {home: run("published", home) for home in sizes}
    kinds: dict[str, Callable[[str], float]] = {
        "a slice": partial(run, "day"),
        "a slice and the reporting layer": partial(run, "published"),
        "`load --replace-by`, whole command": load,
        "a debug run, whole command": debug,
    }
    small = f"in {sizes['small']:,}"
    for kind, work in kinds.items():
        times = bench.medians({home: partial(work, home) for home in sizes})
        yield Figure(
            f"one day in {sizes['large']:,} rows: {kind}", times["large"], base=(small, times["small"]), most=1.5
        )
    yield Figure("the first sliced run, which builds two indexes", first["large"], base=(small, first["small"]))
    for home, rows in sizes.items():
        bench.expect(f"select (select count(*) from {home}.gl), count(*) from {home}_reporting.gl", rows, rows)
