"""The dialogs that add, duplicate and delete an activity."""

from django import forms
from django.http import HttpResponse

from tasks.definition import activities
from tasks.documents.nested_form import NestedForm
from tasks.models import Activity, Dtp
from tasks.web.workbench.listing import lines_of
from tasks.web.workbench.saving import RevisionForm, SaveOutcome
from workspaces.permissions import Action, may
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, go, posted, refusals_in, show

SEPARATOR = ":"


class CopyForm(forms.Form):
    code = forms.CharField(label="Code of the copy", widget=forms.TextInput({"autofocus": True}))


@needs(Action.EDIT, Dtp)
def create_activity(request: Request, dtp: Dtp) -> HttpResponse:
    lines = lines_of(dtp)
    form = (
        NestedForm.posted(request.POST)
        if request.method == "POST"
        else NestedForm({"level": lines[-1].level if lines else 1})
    )
    outcome = SaveOutcome(form, form.text("code").strip())
    if request.method == "POST":
        target, _, typology = form.text("target").partition(SEPARATOR)
        document = {
            "code": outcome.activity,
            "description": form.text("description"),
            "level": form.text("level") or 1,
        }
        with outcome.collect_errors():
            saved = activities.create_activity(
                request.user, dtp, document | {"target": target or None, "typology": typology or None}
            )
            assert saved.activity
            return go(request, "activity_detail", saved.activity.pk, message=f"Added {saved.activity}.")
    context = {
        "title": "New activity",
        "submit": "Create",
        "form": form.in_dialog(),
        "outcome": outcome,
        "targets": targets(dtp),
        "dtp": dtp,
        "can_create_datasets": may(request.user, Action.EDIT, dtp.workspace),
    }
    return show(request, "tasks/workbench/new_activity.html", context, status=outcome.status)


def targets(dtp: Dtp) -> dict[str, str]:
    """Return the choices for a target: each dataset, or each typology if the dataset has typologies."""
    datasets = dtp.workspace.datasets.filter(environment=dtp.workspace.editing_environment).order_by("code")
    return {
        f"{code}{SEPARATOR}{typology}": f"{code} ({typology})" if typology else code
        for code, typologies in datasets.filter(view="").values_list("code", "typologies")
        for typology in typologies or [""]
    }


@needs(Action.EDIT, Activity)
def duplicate_activity(request: Request, activity: Activity) -> HttpResponse:
    form = CopyForm(posted(request), initial={"code": f"{activity.code[:59]}_copy"})
    if form.is_valid():
        with refusals_in(form, "code"):
            copy = activities.duplicate_activity(request.user, activity.dtp, activity.code, form.cleaned_data["code"])
            assert copy.activity
            return go(request, "activity_detail", copy.activity.pk, message=f"Duplicated {activity}.")
    text = f"Copies {activity} as it is saved, with its loadings, operations, parameters and outputs."
    return ask(request, form, "Duplicate activity", "Duplicate", text=text)


@needs(Action.EDIT, Activity)
def delete_activity(request: Request, activity: Activity) -> HttpResponse:
    form = RevisionForm(posted(request), initial={"revision": activity.revision})
    if form.is_valid():
        with refusals_in(form):
            activities.delete_activity(request.user, activity.dtp, activity.code, form.cleaned_data["revision"])
            return go(request, "dtp_detail", activity.dtp_id, message=f"Deleted {activity}.")
    text = "Its target keeps its rows. You can restore the activity under Changes."
    return ask(request, form, f"Delete the activity {activity}?", "Delete", text=text, danger=True)
