"""The run page."""

import re
from typing import Any

from django.http import HttpResponse

from tasks.execution.scope.frames import deserialize_variables
from tasks.models import DebugPartition, Run, Step
from tasks.runs.failed_checks import visible_checks
from tasks.runs.files import visible_files
from tasks.runs.report import first_failure, name_in_run, pass_around, progress_of, waiting_for
from tasks.runs.staleness import MAX_NAMED, steps_to_rerun
from tasks.web.runs.address import RunPageUrl
from tasks.web.runs.failure import activity_id, excerpt_of, section_of
from tasks.web.runs.files import LISTED, first_files
from tasks.web.runs.graph import lineage, plan_of
from tasks.web.runs.panel import panel_of
from tasks.web.runs.timeline import FILTERS, Timeline
from variables.access import hidden_from
from variables.scope import launch_arguments, source_globals
from workspaces.models import User
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import show

STATES = ("failed", "cancelled", "running", "queued", "succeeded", "skipped", "not_run")


@needs(Action.VIEW, Run)
def show_run(request: Request, run: Run) -> HttpResponse:
    reader, address = request.user, RunPageUrl(request)
    root = run.steps.get(code="", parent=None)
    chain = lineage(run, address.number("step"))
    selected = chain if len(chain) > 1 and chain[-1].kind != Step.Kind.GATE else []
    timeline = Timeline(reader, run, address, root, selected)
    panel = panel_of(reader, run, address, selected) if selected else {}
    counts, checks = progress_of(run), list(visible_checks(reader, run)[: LISTED + 1])
    context = {
        "run": run,
        "latest_start": root.started_at,
        "address": address,
        "failure": failure_of(reader, run, address),
        "waiting": with_run_numbers(waiting_for(run)),
        "progress": [(state, counts[state]) for state in STATES if state in counts],
        "timeline": timeline,
        "filters": FILTERS,
        "panel": panel,
        "checks": checks[:LISTED],
        "has_more_checks": len(checks) > LISTED,
        **first_files(run, visible_files(reader, run)),
        "parameters": [] if panel else parameters_of(reader, run, root),
        "has_partition": run.is_debug and DebugPartition.objects.filter(run=run).exclude(datasets=[]).exists(),
    }
    return show(request, "tasks/runs/detail.html", context, partial="run")


def failure_of(reader: User, run: Run, address: RunPageUrl) -> dict[str, Any] | None:
    if (step := first_failure(reader, run)) is None:
        return None
    if not step.code:
        plan = plan_of(run) if step.passes else None
        return {"step": step, "to_rerun": steps_to_rerun(run, plan)[:MAX_NAMED] if plan else []}
    return {
        "step": step,
        "name": name_in_run(run, step),
        "pass": pass_around(step),
        "url": f"{address.path}?step={step.pk}",
        "activity": activity_id(run, step),
        "section": section_of(run, step),
        "excerpt": excerpt_of(run, step),
    }


def parameters_of(reader: User, run: Run, root: Step) -> list[tuple[str, dict[str, Any]]]:
    """Return the run's parameters. A value that comes from a global which the reader may not use is hidden."""
    variables = (
        deserialize_variables(root.variables["parameters"]) if root.variables else launch_arguments(run.parameters)
    )
    hidden = set(hidden_from(reader, source_globals(variables.values())))
    return [
        (name, {"is_hidden": True} if hidden & set(each.globals_used) else {"value": each.text, "origin": each.origin})
        for name, each in variables.items()
    ]


def with_run_numbers(sentence: str) -> list[tuple[str, str]]:
    """Split a sentence into segments, each with the number of the run that it names, or an empty string."""
    segments = re.split(r"(\brun \d+(?= of ))", sentence)
    return [
        (segment, segment.removeprefix("run ") if index % 2 else "")
        for index, segment in enumerate(segments)
        if segment
    ]
