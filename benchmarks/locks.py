"""A benchmark of what row locks add to the load of one open period."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench, seconds
from benchmarks.report import Figure, Result
from workspaces.datasets.row_locks import lock_rows
from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.models import User, Workspace

COLUMNS = {"period": "text", "entity": "integer", "account": "text", "amount": "numeric"}
PERIOD_ROWS = 100_000
CLOSED_PERIODS = (1, 24)


def measure(bench: Bench) -> Iterator[Result]:
    """Load the same file into two datasets with the same rows. Each earlier period of one has its own lock."""
    rows, system = bench.sized(PERIOD_ROWS), User.system()
    path = bench.folder / "open_period.csv"
    path.write_text(",".join(COLUMNS) + "\n" + "".join(f"open,{n % 50},A{n},{n}.25\n" for n in range(rows)))
    for periods in CLOSED_PERIODS:
        code = f"locks_{periods}"
        bench.define(code, datasets=[{"code": dataset, "columns": COLUMNS} for dataset in ("free", "closed")])
        workspace = Workspace.objects.get(code=code)
        loads = {
            dataset: partial(
                load_file,
                system,
                Load(workspace, "prod", dataset, replace_by=("period",)),
                path,
                path.name,
                ReadOptions(),
            )
            for dataset in ("free", "closed")
        }
        for dataset, load in loads.items():
            bench.data.execute(
                f"insert into {code}.{dataset} select 'p' || p, n % 50, 'A' || n, n "
                f"from generate_series(1, {periods}) p, generate_series(1, {rows}) n"
            )
            bench.data.execute(f"vacuum analyze {code}.{dataset}")
            load()
        for period in range(1, periods + 1):
            lock_rows(system, workspace, "prod", f"p{period}", {"period": [f"p{period}"]}, "Benchmark", ["closed"])
        times = bench.medians({dataset: partial(seconds, load) for dataset, load in loads.items()})
        bench.expect(f"select count(*) from {code}.closed", (periods + 1) * rows)
        work = f"Loading {rows:,} open rows beside {periods * rows:,} closed ones"
        yield Figure(work, times["closed"], base=("without locks", times["free"]), most=1.2)
