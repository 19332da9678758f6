"""The DTP page: its list of activities, and the form of the selected one."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from tasks.definition.activities import save_activity
from tasks.definition.store import Saved, is_same
from tasks.documents.errors import DefinitionError
from tasks.documents.nested_form import NestedForm, keyed
from tasks.models import Activity, Dtp
from tasks.schema.spec import ActivitySpec
from tasks.schema.validation import validated
from tasks.web.workbench.descriptions import Reader
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.editor import editor, findings
from tasks.web.workbench.form_actions import ActivityFormAction
from tasks.web.workbench.from_form import activity_document, renamed_outputs, require_complete
from tasks.web.workbench.listing import lines_of, listing
from tasks.web.workbench.saving import Outcome, announcing, is_editable
from tasks.web.workbench.template_values import update_parameters
from tasks.web.workbench.to_form import activity_values
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import show

PAGE = "tasks/workbench/dtp.html"


@needs(Action.VIEW, Dtp)
def show_dtp(request: Request, dtp: Dtp) -> HttpResponse:
    """With its first activity."""
    lines = lines_of(dtp)
    if lines and (first := dtp.activities.filter(pk=lines[0].pk).first()):
        return show_stored(request, first)
    context = {"dtp": dtp, "tab": "dtp_detail", "editable": is_editable(request)}
    return show(request, PAGE, context | listing(request, lines, Reader(request.user), None))


@needs(Action.VIEW, Dtp)
def list_activities(request: Request, dtp: Dtp) -> HttpResponse:
    if not request.htmx:
        return redirect(f"{reverse('dtp_detail', args=[dtp.pk])}?{request.GET.urlencode()}")
    selected = NestedForm.posted(request.GET).number("selected")
    context = {"dtp": dtp} | listing(request, lines_of(dtp), Reader(request.user), selected)
    return show(request, "tasks/workbench/activity_list.html", context)


@needs(Action.VIEW, Activity, post=Action.EDIT)
def edit_activity(request: Request, activity: Activity) -> HttpResponse:
    """A POST saves, unless `do` names a button that only changes the form."""
    if request.method != "POST":
        return show_stored(request, activity)
    sheet = NestedForm.posted(request.POST)
    outcome = Outcome(sheet, sheet.text("code").strip())
    if sheet.text("do"):
        action = ActivityFormAction(sheet, user=request.user, activity=activity)
        action.perform()
        update_parameters(request.user, activity, sheet)
        return show_sheet(request, activity, outcome, {"focus": action.focus})
    with outcome.noting():
        saved = save(request, activity, outcome)
        assert saved.activity
        return announcing(show_stored(request, saved.activity), f"Saved {saved.activity}", saved.warnings)
    return show_sheet(request, activity, outcome, {})


@needs(Action.EDIT, Activity)
@require_POST
def check_activity(request: Request, activity: Activity) -> HttpResponse:
    sheet = NestedForm.posted(request.POST)
    context = findings(request, activity, sheet, DraftAnalysis.of(request.user, activity, sheet))
    return show(request, "tasks/workbench/findings.html", context)


def save(request: Request, activity: Activity, outcome: Outcome) -> Saved:
    sheet = outcome.sheet
    update_parameters(request.user, activity, sheet)
    require_complete(sheet)
    outcome.mine = spec = typed(sheet, Reader(request.user), activity)
    revision = sheet.number("revision")
    renames = renamed_outputs(sheet)
    # The form has followed its templates already, so a value that it still shows is meant.
    return save_activity(request.user, activity.dtp, activity.code, spec, revision, renames, follow_templates=False)


def typed(sheet: NestedForm, read: Reader, activity: Activity) -> ActivitySpec:
    description = read.typed(sheet, activity.document.get("description"))
    return validated(ActivitySpec, activity_document(sheet) | {"description": description})


def show_stored(request: Request, activity: Activity) -> HttpResponse:
    spec = ActivitySpec.model_validate(activity.document)
    own = {"revision": activity.revision, "description": Reader(request.user).values(spec.description)}
    sheet = NestedForm(activity_values(spec) | own, is_editable(request))
    return show_sheet(request, activity, Outcome(sheet), {"is_stored": True})


def show_sheet(request: Request, activity: Activity, outcome: Outcome, context: dict[str, Any]) -> HttpResponse:
    sheet, read, dtp = outcome.sheet, Reader(request.user), activity.dtp
    for key in ("after", "reads"):
        sheet.values[key] = keyed(sheet.texts(key))
    context |= editor(request, activity, sheet, DraftAnalysis.of(request.user, activity, sheet))
    context |= {"dtp": dtp, "tab": "dtp_detail", "outcome": outcome, "editable": sheet.editable}
    context |= {
        "descriptions": read.fields(sheet),
        "is_dirty": not (context.get("is_stored") or is_saved(sheet, read, activity)),
    }
    was_saved = request.method == "POST" and context.get("is_stored")
    if was_saved or not request.htmx or request.htmx.history_restore_request:
        context |= listing(request, lines_of(dtp), read, activity.pk)
    return show(request, PAGE, context, partial="swap", status=outcome.status)


def is_saved(sheet: NestedForm, read: Reader, activity: Activity) -> bool:
    try:
        return is_same(typed(sheet, read, activity), ActivitySpec.model_validate(activity.document))
    except DefinitionError:
        return False
