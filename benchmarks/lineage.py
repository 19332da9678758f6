"""Time lineage, search and saving over HTTP, in a workspace of 500 datasets and 1,000 activities."""

from collections.abc import Iterator
from typing import Any

from django.urls import reverse

from benchmarks.bench import Bench, expect
from benchmarks.edits import API, Call, Editor
from benchmarks.pages import TARGET_MS, Browser
from benchmarks.report import Figure, Result
from tasks.models import Activity
from tests.cast import Cast
from variables.models import GlobalVariable
from workspaces.models import Workspace

DATASETS, LAYERS = 500, 10
COLUMNS = {"id": "integer", "region": "text", "amount": "numeric"} | {f"field_{n}": "text" for n in range(12)}
FILL = """with joined as (
  select a.*, b.amount as other from {0} a left join {1} b using (id) where a.region <> 'none'
)
select id, region, amount + coalesce(other, 0) as amount, {2} from joined"""


def activities_of(layer: int, number: int, width: int) -> list[dict[str, Any]]:
    """Each dataset is filled from two of the layer before, or from an upload, and then checked."""
    code, fields = f"d{layer}_{number}", ", ".join(list(COLUMNS)[3:])
    query = FILL.format(f"d{layer - 1}_{number}", f"d{layer - 1}_{(number + 1) % width}", fields)
    work = {"operations": [{"insert": query}]} if layer else {"loadings": [{"file": f"file_{number}"}]}
    check = {"query": f"select id from {code} where amount < 0", "message": "An amount is negative."}
    return [
        {"code": f"step_{code}", "target": code, "empty": True, "update_reporting": layer == LAYERS - 1, **work},
        {"code": f"check_{code}", "level": 2, "operations": [{"check": check}]},
    ]


def measure(bench: Bench) -> Iterator[Result]:
    width = bench.sized(DATASETS) // LAYERS
    bench.define(
        "lineage",
        datasets=[{"code": f"d{layer}_{n}", "columns": COLUMNS} for layer in range(LAYERS) for n in range(width)],
        dtps=[
            {"code": f"layer_{layer}", "activities": [a for n in range(width) for a in activities_of(layer, n, width)]}
            for layer in range(LAYERS)
        ],
    )
    workspace = Workspace.objects.get(code="lineage")
    browser, page = Browser(bench, Cast(workspace)), reverse("dataset_lineage", args=["lineage"])
    activity = workspace.dtps.get(code="layer_5").activities.get(code="step_d5_0")
    editor, url = Editor(browser.send, activity.dtp, GlobalVariable()), reverse("activity_detail", args=[activity.pk])
    visits = {
        "Lineage of the workspace": (page, "layer_9"),
        "Lineage of a dataset": (f"{page}?focus=d5_0", "d4_1"),
        "Lineage of a column": (f"{page}?focus=d5_0.amount", "coalesce(other, 0)"),
        "Lineage of a column, by the API": (f"{API}/workspaces/lineage/lineage?focus=d5_0.amount", "file_0"),
        "Searching for a column": ("/search/?q=field_7", "d0_0.field_7"),
        "Searching for text in one query": ("/search/?q=from+d8_1+a", "step_d9_1"),
        "Searching for a word that is only a key of every document": ("/search/?q=operations", "Nothing matches"),
    }

    def work() -> None:
        """Each round saves first, so that the graph is never the one of the round before."""
        editor.edits += 1
        query = f"{activity.document['operations'][0]['insert']} limit {editor.edits}"
        editor.post("Saving an activity", url, editor.view("", url) | {"operations.0.insert": query})
        saved = Activity.objects.get(pk=activity.pk).document["operations"][0]["insert"]
        expect("the saved query", saved, query)
        for name, (address, expected) in visits.items():
            # The page of a column asks for its content in a second request.
            headers = {"HX-Request": "true"} if name == "Lineage of a column" else {}
            expect(f"{name} has {expected}", expected in browser.send(Call(name, "GET", address, headers)).text, True)

    work()
    slowest = max(taken for name, (taken, *_) in browser.times.items() if name.startswith("Lineage"))
    for name, taken in browser.medians(work).items():
        yield Figure(name, taken, "ms", most=TARGET_MS)
    yield Figure("The slowest first lineage page of a web process", slowest, "ms")
