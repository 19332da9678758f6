"""A DTP's history: a grid of activities by runs."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.urls import reverse

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Dtp, Run, Step
from tasks.planning.order import sort_key
from tasks.runs.report import with_latest_start
from tasks.web.runs.graph import SUMMARY_FIELDS
from tasks.web.runs.tags import elapsed
from tasks.web.runs.timeline import state_of
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import page_of, show

RUNS = 10
ACTIVITIES = 30


@needs(Action.VIEW, Dtp)
def show_history(request: Request, dtp: Dtp) -> HttpResponse:
    all_runs = dtp.runs.filter(environment=request.environment).exclude(trigger=Run.Trigger.DEBUG).order_by("-pk")
    runs = Paginator(with_latest_start(all_runs), RUNS).get_page(request.GET.get("runs"))
    text = request.GET.get("q", "").strip().casefold()
    page = page_of(request, [entry for entry in entries_of(list(runs)) if text in entry[1].casefold()], ACTIVITIES)
    cells = cells_of(list(runs), [code for _, code in page])
    rows = [(is_loop, code, [cells.get((run.pk, is_loop, code)) for run in runs]) for is_loop, code in page]
    context = {"dtp": dtp, "runs": runs, "page": page, "rows": rows, "is_live": any(run.is_active for run in runs)}
    return show(request, "tasks/runs/history.html", context, partial="results")


def entries_of(runs: list[Run]) -> list[tuple[bool, str]]:
    """Return `(is_loop, code)` for each activity and loop in these runs. A loop replaces its members."""
    own = {str(run.pk): next(iter(run.snapshots.values())) for run in runs}
    levels: dict[tuple[bool, str], int] = {}
    for snapshot in {each.pk: each for each in snapshots_by_code(own).values()}.values():
        for code, activity in snapshot.summary["activities"].items():
            levels.setdefault(("loop" in activity, activity.get("loop", code)), activity["level"])
    return sorted(levels, key=lambda entry: sort_key(levels[entry], entry[1]))


def cells_of(runs: list[Any], codes: list[str]) -> dict[tuple[int, bool, str], dict[str, Any]]:
    roots = dict(Step.objects.filter(run__in=runs, code="", parent=None).values_list("pk", "run"))
    urls = {run.pk: reverse("run_detail", args=[run.pk]) for run in runs}
    starts = {run.pk: run.latest_start for run in runs}
    found = Step.objects.filter(run__in=runs, parent__in=roots, code__in=codes, superseded=False)
    steps: Any = found.values_list(*SUMMARY_FIELDS, named=True)
    return {
        (roots[step.parent_id], step.kind == Step.Kind.LOOP, step.code): {
            "url": f"{urls[roots[step.parent_id]]}?step={step.id}",
            "length": elapsed(step, starts[roots[step.parent_id]]),
            "state": state_of(step),
        }
        for step in steps
    }
