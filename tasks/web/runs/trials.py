"""Try on DuckDB: starting the trial, and the page with its result."""

from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.urls import reverse

from tasks.debug.trials import Trial, start_trial
from tasks.models import Run, Step
from tasks.web.debug_partitions import side_by_side
from workspaces.errors import NotFound, Refusal
from workspaces.permissions import Action
from workspaces.utilities.numbers import whole_number
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import grid_of
from workspaces.web.responses import ask, go, show


@needs(Action.EDIT, Step)
def try_on_duckdb(request: Request, step: Step) -> HttpResponse:
    if request.method == "POST":
        run, baseline = start_trial(request.user, step)
        return go(request, f"{reverse('run_trial', args=[run.pk])}?baseline={baseline.pk}")
    text = (
        "A debug run runs today's code of this activity on DuckDB, with the same date and parameters. If this run "
        "cannot be compared with it, a second one runs on PostgreSQL. No real dataset changes."
    )
    return ask(request, None, f"Try {step} on DuckDB", "Try it", text=text)


@needs(Action.EDIT, Run)
def show_trial(request: Request, run: Run) -> HttpResponse:
    wanted = whole_number(request.GET.get("baseline", ""))
    runs = Run.objects.permitted(request.user, Action.VIEW)
    if not (baseline := runs.filter(pk=wanted or 0).first()):
        raise NotFound("There is no run to compare this one with. Use Try on DuckDB on the page of a run.")
    trial = Trial.of(request.user, run, baseline)
    context: dict[str, Any] = {"run": run, "trial": trial, "is_live": run.is_active or baseline.is_active}
    context["sides"] = [
        (name, side, side.seconds and timedelta(seconds=side.seconds), timedelta(seconds=side.copying_seconds))
        for name, side in (("PostgreSQL", trial.postgresql), ("DuckDB", trial.duckdb))
    ]
    context["activity"] = run.dtp.activities.filter(code=trial.code).values_list("pk", flat=True).first()
    if trial.has_succeeded and trial.target:
        try:
            comparison = trial.comparison(request.user)
        except Refusal as refusal:
            context["problem"] = str(refusal)
        else:
            context |= {"comparison": comparison, "differs": any(comparison.counts.values())}
            context |= (side_by_side if comparison.kind == "changed" else grid_of)(comparison.sample)
    return show(request, "tasks/runs/trial.html", context, partial="results")
