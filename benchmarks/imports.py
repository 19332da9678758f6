"""Time imports and their dry runs as whole commands, with PostgreSQL's check of every query."""

from collections.abc import Iterator
from itertools import count

from benchmarks.bench import Bench, expect, seconds
from benchmarks.lineage import COLUMNS, DATASETS, LAYERS, activities_of
from benchmarks.report import Figure, Result

FOLLOWERS = 200


def measure(bench: Bench) -> Iterator[Result]:
    yield from large_folder(bench)
    yield from columns_from_queries(bench)


def large_folder(bench: Bench) -> Iterator[Result]:
    width, folder, edits = bench.sized(DATASETS) // LAYERS, bench.folder / "imports", count(1)
    size = f"{2 * width * LAYERS:,} activities and {width * LAYERS} datasets"
    file = bench.workspace_file(
        "imports",
        datasets=[{"code": f"d{layer}_{n}", "columns": COLUMNS} for layer in range(LAYERS) for n in range(width)],
        dtps=[
            {"code": f"layer_{layer}", "activities": [a for n in range(width) for a in activities_of(layer, n, width)]}
            for layer in range(LAYERS)
        ],
    )
    yield Figure(f"A dry run of the first import of {size}", seconds(bench.cli, "import", file, "--dry-run"))
    yield Figure("That import", seconds(bench.cli, "import", file))
    bench.cli("export", "imports", "--to", folder)
    query = next(path for path in sorted(folder.rglob("*.sql")) if "joined" in path.read_text())
    original = query.read_text().rstrip()

    def send_edit(expected: str, *options: str) -> None:
        query.write_text(f"{original}\nlimit {next(edits)}\n")
        expect(f"the output has {expected}", expected in bench.cli("import", folder, *options), True)

    taken = bench.medians(
        {
            "dry": lambda: seconds(send_edit, "+      limit", "--dry-run", "--strict", "--prune"),
            "real": lambda: seconds(send_edit, "changed step_"),
        }
    )
    yield Figure("A strict dry run of its folder, with one changed query", taken["dry"], most=3)
    yield Figure("That import", taken["real"])


def columns_from_queries(bench: Bench) -> Iterator[Result]:
    last = bench.sized(FOLLOWERS)
    activities = [
        {"code": f"a{n}", "target": f"d{n}", "operations": [{"insert": f"select * from d{n - 1} where id > {n}"}]}
        for n in range(1, last + 1)
    ]
    datasets = [{"code": "d0", "columns": COLUMNS}, *({"code": each["target"]} for each in activities)]
    file = bench.workspace_file("followers", datasets=datasets, dtps=[{"code": "chain", "activities": activities}])
    taken = seconds(bench.cli, "import", file)
    bench.expect(f"select count(field_11) from followers.d{last}", 0)
    yield Figure(f"A first import of a chain of {last} datasets that take their columns from queries", taken)
