"""The DTP page: its list of activities, and the form of the selected one."""

from functools import partial
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from tasks.definition.activities import create_activity, save_activity
from tasks.definition.following import save_and_follow
from tasks.definition.past_renames import latest_change_id
from tasks.definition.store import Saved, is_same
from tasks.documents.errors import DefinitionError
from tasks.documents.nested_form import NestedForm, keyed
from tasks.models import Activity, Dtp
from tasks.schema.spec import ActivitySpec
from tasks.schema.validation import validated
from tasks.web.workbench.descriptions import DescriptionReader
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.editor import editor, findings
from tasks.web.workbench.form_actions import ActivityFormAction
from tasks.web.workbench.from_form import activity_document, renamed_outputs, require_complete
from tasks.web.workbench.listing import lines_of, listing
from tasks.web.workbench.renamed_references import posted_form
from tasks.web.workbench.saving import SaveOutcome, is_editable, with_toast
from tasks.web.workbench.template_values import update_parameters
from tasks.web.workbench.to_form import activity_values
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.datasets.waiting import short_wait
from workspaces.web.responses import go, show

PAGE = "tasks/workbench/dtp.html"


@needs(Action.VIEW, Dtp)
def show_dtp(request: Request, dtp: Dtp) -> HttpResponse:
    """Show the DTP page with its first activity selected."""
    lines = lines_of(dtp)
    if lines and (first := dtp.activities.filter(pk=lines[0].pk).first()):
        return show_stored(request, first)
    context = {"dtp": dtp, "tab": "dtp_detail", "editable": is_editable(request)}
    return show(request, PAGE, context | listing(request, lines, DescriptionReader(request.user), None))


@needs(Action.VIEW, Dtp)
def list_activities(request: Request, dtp: Dtp) -> HttpResponse:
    if not request.htmx:
        return redirect(f"{reverse('dtp_detail', args=[dtp.pk])}?{request.GET.urlencode()}")
    selected = NestedForm.posted(request.GET).number("selected")
    context = {"dtp": dtp} | listing(request, lines_of(dtp), DescriptionReader(request.user), selected)
    return show(request, "tasks/workbench/activity_list.html", context)


@needs(Action.VIEW, Activity, post=Action.EDIT)
def edit_activity(request: Request, activity: Activity) -> HttpResponse:
    """Show or save an activity. A POST with `do` performs that form action and saves nothing."""
    if request.method != "POST":
        return show_stored(request, activity)
    form = posted_form(request, activity)
    outcome = SaveOutcome(form, form.text("code").strip())
    if form.text("do"):
        action = ActivityFormAction(form, user=request.user, activity=activity)
        action.perform()
        update_parameters(request.user, activity, form)
        return show_form(request, activity, outcome, {"focus": action.focus})
    with outcome.collect_errors():
        saved = save(request, activity, outcome)
        assert saved.activity
        response = show_stored(request, saved.activity)
        return with_toast(response, f"Saved {saved.activity}", saved.warnings, saved.dataset_changes)
    return show_form(request, activity, outcome, {})


@needs(Action.EDIT, Activity)
@require_POST
def check_activity(request: Request, activity: Activity) -> HttpResponse:
    form = posted_form(request, activity)
    context = findings(request, activity, form, DraftAnalysis.of(request.user, activity, form))
    return show(request, "tasks/workbench/findings.html", context)


@needs(Action.EDIT, Dtp)
def recreate_activity(request: Request, dtp: Dtp) -> HttpResponse:
    """Offer to save the form of a deleted activity as a new one, or do so."""
    form = NestedForm.posted(request.POST)
    outcome = SaveOutcome(form, form.text("code").strip())
    if request.method == "POST":
        with outcome.collect_errors():
            require_complete(form)
            spec = spec_from_form(form, DescriptionReader(request.user), Activity(document={}))
            creating = partial(create_activity, request.user, dtp, spec)
            created = save_and_follow(request.user, dtp.workspace, creating, on_wait=short_wait()).activity
            assert created
            return go(request, "activity_detail", created.pk, message=f"Saved {created} as a new activity.")
    return show(request, "tasks/workbench/recreate.html", {"outcome": outcome}, status=outcome.status)


def save(request: Request, activity: Activity, outcome: SaveOutcome) -> Saved:
    form = outcome.form
    update_parameters(request.user, activity, form)
    require_complete(form)
    outcome.submitted = spec = spec_from_form(form, DescriptionReader(request.user), activity)
    revision = form.number("revision")
    renames = renamed_outputs(form)
    # The form's parameters already match its templates, so any remaining value is intentional.
    saving = partial(save_activity, request.user, activity.dtp, activity.code, spec, revision, renames, False)
    is_confirmed = request.POST.get("confirmed") == outcome.fingerprint
    return save_and_follow(request.user, request.workspace, saving, is_confirmed, short_wait())


def spec_from_form(form: NestedForm, read: DescriptionReader, activity: Activity) -> ActivitySpec:
    description = read.from_form(form, activity.document.get("description"))
    return validated(ActivitySpec, activity_document(form) | {"description": description})


def show_stored(request: Request, activity: Activity) -> HttpResponse:
    spec = ActivitySpec.model_validate(activity.document)
    own = {"revision": activity.revision, "description": DescriptionReader(request.user).values(spec.description)}
    form = NestedForm(activity_values(spec) | own | {"as_of": latest_change_id()}, is_editable(request))
    return show_form(request, activity, SaveOutcome(form), {"is_stored": True})


def show_form(request: Request, activity: Activity, outcome: SaveOutcome, context: dict[str, Any]) -> HttpResponse:
    form, read, dtp = outcome.form, DescriptionReader(request.user), activity.dtp
    for key in ("after", "reads"):
        form.values[key] = keyed(form.texts(key))
    context |= editor(request, activity, form, DraftAnalysis.of(request.user, activity, form))
    context |= {"dtp": dtp, "tab": "dtp_detail", "outcome": outcome, "editable": form.editable}
    context |= {
        "descriptions": read.fields(form),
        "is_dirty": not (context.get("is_stored") or is_saved(form, read, activity)),
    }
    was_saved = request.method == "POST" and context.get("is_stored")
    if was_saved or not request.htmx or request.htmx.history_restore_request:
        context |= listing(request, lines_of(dtp), read, activity.pk)
    return show(request, PAGE, context, partial="swap", status=outcome.status)


def is_saved(form: NestedForm, read: DescriptionReader, activity: Activity) -> bool:
    try:
        return is_same(spec_from_form(form, read, activity), ActivitySpec.model_validate(activity.document))
    except DefinitionError:
        return False
