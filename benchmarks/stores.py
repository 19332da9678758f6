"""A benchmark of loading many small files from a folder, each exactly once."""

import os
from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.report import Figure, Result

ROWS = 20
COLUMNS = {"source_file": "text", "account": "text", "day": "date", "amount": "numeric"}


def measure(bench: Bench) -> Iterator[Result]:
    """Each file is a German CSV. Times are those of the activity."""
    few, many = bench.sized(100), bench.sized(1000)
    folder = bench.folder / "landing"
    for count in (few, many):
        (folder / str(count)).mkdir(parents=True)
        for number in range(count):
            lines = (f"0{row};{row + 1:02}.11.2026;1.{number % 1000:03},50\n" for row in range(ROWS))
            (path := folder / str(count) / f"{number}.csv").write_text(f"Account;Day;Amount\n{''.join(lines)}")
            os.utime(path, (0, 0))
    bench.define("stores")
    bench.cli("connect", "landing", folder.as_uri(), "--workspace", "stores")
    activity = {
        "code": "a",
        "target": "tb",
        "loadings": [{"connection": "landing", "path": "${n}/*.csv", "new_only": True}],
    }
    dtp = {"code": "collect", "parameters": {"n": {"default": "0"}}, "activities": [activity]}
    bench.define("stores", datasets=[{"code": "tb", "columns": COLUMNS}], dtps=[dtp])

    def per_file(count: int, is_new: bool = True) -> float:
        if is_new:
            bench.data.execute("truncate stores.tb; delete from tierflow.loaded_files where schema = 'stores'")
        span = bench.span("stores", "collect", "--param", f"n={count}")
        total = sum(1000.5 + number % 1000 for number in range(count)) * ROWS
        bench.expect("select count(distinct source_file), sum(amount)::float8 from stores.tb", count, total)
        return span / count * 1000

    per_file(few)
    found = bench.medians(
        {"few": partial(per_file, few), "many": partial(per_file, many), "again": partial(per_file, many, False)}
    )
    yield Figure(
        f"Each of {many:,} new files of {ROWS} rows", found["many"], "ms", (f"of {few:,}", found["few"]), most=1
    )
    yield Figure(f"Each of {many:,} files that were loaded before", found["again"], "ms")
