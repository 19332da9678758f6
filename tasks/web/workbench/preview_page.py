"""Preview: an unsaved activity's code with its values, and the first rows. It changes nothing."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_POST

from tasks.documents.errors import Path
from tasks.documents.nested_form import NestedForm
from tasks.models import Activity
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.first_pass import in_first_pass
from tasks.web.workbench.preview_values import CodeError, PreviewValues
from tasks.web.workbench.previews import RowPreview, pieces_at, place_of
from variables.dates import RunTimes
from workspaces.errors import Refusal
from workspaces.permissions import Action
from workspaces.spec import check_storable
from workspaces.web.access import Request, needs
from workspaces.web.datasets.grid import grid_of
from workspaces.web.responses import show


class PreviewForm(forms.Form):
    place = forms.CharField(required=False)
    date = forms.DateField(required=False, error_messages={"invalid": "Write the date as 2026-03-31."})


@needs(Action.EDIT, Activity)
@require_POST
def preview_activity(request: Request, activity: Activity) -> HttpResponse:
    form, options = NestedForm.posted(request.POST), PreviewForm(request.POST)
    context: dict[str, Any] = {"activity": activity, "place": form.text("place"), "date": form.text("date")}
    try:
        if not options.is_valid():
            raise Refusal(*next(iter(options.errors.values())))
        now, day = RunTimes.at(timezone.now(), request.workspace.timezone), options.cleaned_data["date"]
        times = (
            now if day in (None, now.business.date()) else RunTimes.for_business_date(day, request.workspace.timezone)
        )
        context["date"] = times.business.date().isoformat()
        analysis = DraftAnalysis.of(request.user, activity, form)
        fill_in(context, analysis, place_of(form, form.text("place")), times, form.part("tried"))
    except CodeError as error:
        context |= {"error": error.problem, "field": form.locate(error.piece.path)}
    except Refusal as refusal:
        context["error"] = {"message": str(refusal)}
    return show(request, "tasks/workbench/preview.html", context)


def fill_in(context: dict[str, Any], analysis: DraftAnalysis, place: Path, times: RunTimes, trial: NestedForm) -> None:
    """Add the preview to the context step by step, so that earlier results are still shown after an error."""
    found, specs = pieces_at(analysis, place), analysis.spec.parameters
    tried = {name: storable(text) for name in trial.values if (text := trial.text(name))}
    scope = analysis.scope(times, tried)
    preview_values = PreviewValues.of(analysis, found, scope, tried)
    if preview_values.lacking:
        preview_values = PreviewValues.of(analysis, found, in_first_pass(analysis, place, scope, tried), tried)
    may_try = {name for name, each in specs.items() if each.type in ("local", "cross_node") and each.value is None}
    context["variables"] = [(name, each, name in may_try) for name, each in preview_values.variables.items()]
    context["trial"] = trial
    context["codes"] = [(piece.place, preview_values.shown(piece)) for piece in found]
    rows = RowPreview(preview_values, found)
    if result := rows.at(place):
        context |= {"caption": result[0], **grid_of(result[1])}
        rows.check_columns(result[1])


def storable(text: str) -> str:
    try:
        return check_storable(text)
    except ValueError as error:
        raise Refusal(str(error)) from None
