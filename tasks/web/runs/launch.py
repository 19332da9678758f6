"""The dialog for Run and Run Debug."""

from typing import Any

from django.http import HttpResponse
from django.utils import timezone

from tasks.models import Dtp, Run, Snapshot
from tasks.planning.context import GlobalReader, planning_context_of
from tasks.planning.static_scope import StaticScope
from tasks.runs.context import RunContext, definition_of
from tasks.runs.forecast import forecast
from tasks.runs.launching import Launch, draft_run, launch
from tasks.web.runs.launch_form import LISTED, PREFIX, LaunchForm
from variables.access import denied
from variables.scope import LATER, launch_arguments, start_parameters
from workspaces.errors import Refusal
from workspaces.permissions import Action, require
from workspaces.utilities.numbers import whole_number
from workspaces.web.access import Request, needs
from workspaces.web.responses import go, posted, show

TEMPLATE = "tasks/runs/launch.html"


@needs(Action.RUN, Dtp)
def launch_run(request: Request, dtp: Dtp) -> HttpResponse:
    """Show the form or launch a run. A POST with `refresh` only renders that region of the form again."""
    is_debug = bool(request.GET.get("debug"))
    if is_debug:
        require(request.user, Action.EDIT, dtp)
    trigger = Run.Trigger.DEBUG if is_debug else Run.Trigger.MANUAL
    draft, snapshots = draft_run(request.user, dtp, Launch(request.environment, trigger=trigger))
    own = snapshots[next(iter(snapshots))]
    form = LaunchForm(posted(request), own.summary, draft.timezone, initial_of(request, dtp), is_debug)
    is_valid, region = form.is_valid(), request.POST.get("refresh")
    if region == "activities":
        return show(request, f"{TEMPLATE}#activities", {"offered": form.offered(request.POST.get("find", "").strip())})
    if region == "forecast":
        return show(request, "tasks/runs/forecast.html", what_would_run(request, dtp, form))
    if region:
        return show(request, f"{TEMPLATE}#defaults", {"parameters": with_defaults(form, draft, own)})
    if is_valid:
        try:
            return go(request, "run_detail", launch(request.user, dtp, form.launch_request(request.environment)).pk)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {
        "form": form,
        "dtp": dtp,
        "draft": draft,
        "title": f"{'Run Debug:' if is_debug else 'Run'} {dtp}",
        "is_production": dtp.workspace.editing_environment != draft.environment,
        "parameters": with_defaults(form, draft, own),
        "offered": form.offered(""),
        "lacking": denied(draft.account, {name for each in snapshots.values() for name in each.summary["globals"]}),
    }
    return show(request, TEMPLATE, context)


def what_would_run(request: Request, dtp: Dtp, form: LaunchForm) -> dict[str, Any]:
    if not form.is_valid():
        return {"problem": "Complete the form to see what would run."}
    try:
        context = RunContext(draft_run(request.user, dtp, form.launch_request(request.environment))[0])
        entries = forecast(context, context.make_or_reuse_plan().plan)
    except Refusal:
        return {"problem": "It is not known what would run, because the DTP cannot be planned as it is."}
    running = [entry for entry in entries if not entry.reused]
    counts = {"total": len(entries), "running": len(running), "unlisted": len(running[LISTED:])}
    return counts | {"listed": running[:LISTED], "own": context.dtp}


def initial_of(request: Request, dtp: Dtp) -> dict[str, Any]:
    """Return the form's initial values. `?like=` copies them from an earlier run."""
    if run := dtp.runs.filter(pk=whole_number(request.GET.get("like", ""))).first():
        parameters = {PREFIX + name: text for name, text in run.parameters.items()}
        time = timezone.localtime(run.scheduled_at).time().replace(second=0, microsecond=0)
        times = {"date": run.business_date, "time": time, "scheduled_at": run.scheduled_at}
        return {**times, "only": run.only, "stop_after": run.stop_after, **parameters}
    return {"only": request.GET.getlist("only"), "stop_after": request.GET.get("stop_after")}


def with_defaults(form: LaunchForm, draft: Run, snapshot: Snapshot) -> list[dict[str, Any]]:
    """Return each parameter's field, with the value of its default for the chosen date."""
    if not (fields := form.parameters()):
        return []
    declared, given = definition_of(snapshot.pk).frozen.dtp.parameters, form.given()
    known = {name: LATER for name, spec in declared.items() if spec.default is None} | launch_arguments(given)
    try:
        read = GlobalReader(draft.environment, timezone.now(), form.times().on(draft.working_days))
        scope = StaticScope(planning_context_of(draft.workspace, draft.environment, read), {})
        values = start_parameters(snapshot.code, declared, known, scope, is_call=False)
    except Refusal as refusal:
        return [{"field": field, "error": str(refusal) if field is fields[0] else ""} for field in fields]
    return [
        {"field": field, "is_given": name in given, "value": values[name]}
        for name, field in zip(declared, fields, strict=True)
    ]
