"""Time the export and the import of a folder with 1,000 activities and a full seed."""

import shutil
from collections.abc import Iterator

from benchmarks.bench import Bench, expect, seconds
from benchmarks.lineage import COLUMNS, LAYERS, activities_of
from benchmarks.report import Figure, Result
from workspaces.datasets.seeds import MAX_ROWS

ACTIVITIES = 1000


def measure(bench: Bench) -> Iterator[Result]:
    width, folder = bench.sized(ACTIVITIES) // LAYERS // 2, bench.folder / "folder"
    rows = "id,name\n" + "".join(f"{n},Account {n}\n" for n in range(bench.sized(MAX_ROWS)))
    seed = {"code": "accounts", "columns": {"id": "integer", "name": "text"}, "key": ["id"], "rows": rows}
    bench.define(
        "folder",
        datasets=[
            seed,
            *({"code": f"d{layer}_{n}", "columns": COLUMNS} for layer in range(LAYERS) for n in range(width)),
        ],
        dtps=[
            {"code": f"layer_{layer}", "activities": [a for n in range(width) for a in activities_of(layer, n, width)]}
            for layer in range(LAYERS)
        ],
    )

    def export_afresh() -> float:
        shutil.rmtree(folder, ignore_errors=True)
        return seconds(bench.cli, "export", "folder", "--to", folder)

    def changing_nothing(*arguments: object) -> None:
        expect("the report", bench.cli(*arguments).partition(":")[0], "Nothing changed")

    figures = bench.medians(
        {
            "Export into an empty folder": export_afresh,
            "Export over that folder": lambda: seconds(changing_nothing, "export", "folder", "--to", folder),
            "Import of that folder": lambda: seconds(changing_nothing, "import", folder),
        }
    )
    for label, figure in figures.items():
        yield Figure(f"{label}, {2 * LAYERS * width:,} activities", figure, "s")
