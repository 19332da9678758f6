"""The dialogs that create a DTP, delete it and edit its properties."""

from collections.abc import Iterable
from typing import get_args

from django import forms
from django.http import HttpResponse
from django_htmx.http import trigger_client_event

from tasks.definition import dtps
from tasks.definition.store import last_change
from tasks.documents.errors import DefinitionWarning
from tasks.documents.nested_form import NestedForm, Tree, keyed, optional
from tasks.models import Dtp
from tasks.schema.spec import DtpSpec
from tasks.schema.validation import validated
from tasks.web.workbench.descriptions import DescriptionReader
from tasks.web.workbench.form_actions import FormAction
from tasks.web.workbench.order import ORDERS
from tasks.web.workbench.saving import RevisionForm, SaveOutcome, is_editable, with_toast
from variables.expressions import EXAMPLES
from variables.spec import DtpParameterSpec
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.responses import ask, go, posted, refusals_in, show


class DtpForm(forms.Form):
    code = forms.CharField(
        help_text="Such as monthly_close.",
        widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}),
    )
    description = forms.CharField(required=False)


@needs(Action.EDIT, Workspace)
def create_dtp(request: Request, workspace: Workspace) -> HttpResponse:
    form = DtpForm(posted(request))
    if form.is_valid():
        with refusals_in(form, "code"):
            dtp = dtps.create_dtp(request.user, workspace, form.cleaned_data).dtp
            return go(request, "dtp_detail", dtp.pk, message=f"Created {dtp}.")
    return ask(request, form, "New DTP", "Create")


@needs(Action.EDIT, Dtp)
def delete_dtp(request: Request, dtp: Dtp) -> HttpResponse:
    form = RevisionForm(posted(request), initial={"revision": last_change(dtp)})
    if form.is_valid():
        with refusals_in(form):
            dtps.delete_dtp(request.user, dtp, form.cleaned_data["revision"])
            return go(request, "dtp_list", request.workspace.code, message=f"Deleted {dtp}.")
    text = "Its activities, runs, versions and changes are deleted permanently. The datasets keep their rows."
    return ask(request, form, f"Delete the DTP {dtp}?", "Delete", text=text, danger=True)


@needs(Action.VIEW, Dtp, post=Action.EDIT)
def edit_dtp(request: Request, dtp: Dtp) -> HttpResponse:
    read, is_posted = DescriptionReader(request.user), request.method == "POST"
    form = NestedForm.posted(request.POST) if is_posted else NestedForm(dtp_values(dtp, read), is_editable(request))
    outcome, action = SaveOutcome(form), FormAction(form)
    action.perform()
    if is_posted and not form.text("do"):
        with outcome.collect_errors():
            outcome.submitted = spec = spec_from_form(form, read, dtp)
            saved = dtps.save_dtp(request.user, dtp, spec, form.number("revision"))
            return close_dialog(request, dtp, "Saved the DTP", saved.warnings)
    context = {
        "title": "DTP properties",
        "form": form.in_dialog(),
        "outcome": outcome,
        "focus": action.focus,
        "is_dirty": is_posted,
        "descriptions": read.fields(form),
        "orders": ORDERS,
        "types": get_args(DtpParameterSpec.model_fields["type"].annotation),
        "date_expressions": dict(EXAMPLES),
    }
    return show(request, "tasks/workbench/dtp_properties.html", context, status=outcome.status)


def dtp_values(dtp: Dtp, read: DescriptionReader) -> Tree:
    spec = DtpSpec.model_validate(dtp.document)
    parameters = (
        {"name": name, "type": each.type, "choices": "\n".join(each.choices)} | optional("default", each.default)
        for name, each in spec.parameters.items()
    )
    return {
        "revision": dtp.revision,
        "description": read.values(spec.description),
        "order": spec.order,
        "overlap_levels": spec.overlap_levels,
        "parameters": keyed(parameters),
    }


def spec_from_form(form: NestedForm, read: DescriptionReader, dtp: Dtp) -> DtpSpec:
    """Return the DTP's definition with the form's values. Its loops and schedule are unchanged."""
    form.drop_blank("parameters", "name", "default", "choices")
    form.require_distinct("parameters", "parameter", ("parameters",))
    stored = dtp.document.get("parameters", {})
    parameters = {
        row.text("name").strip(): {
            "type": row.text("type"),
            "default": row.optional("default"),
            "choices": choices_in(row.text("choices"), stored.get(row.text("name"), {}).get("choices", [])),
        }
        for row in form.rows("parameters")
    }
    own = {"description": read.from_form(form, dtp.document.get("description")), "parameters": parameters}
    ordering = {"order": form.text("order") or None, "overlap_levels": form.flag("overlap_levels")}
    return validated(DtpSpec, dtp.document | own | ordering)


def choices_in(text: str, stored: list[str]) -> list[str]:
    """Return one choice for each line. Unedited choices are kept, as a file can define ones that no line can."""
    return stored if text == "\n".join(stored) else [line.strip() for line in text.split("\n") if line.strip()]


def close_dialog(request: Request, dtp: Dtp, text: str, warnings: Iterable[DefinitionWarning] = ()) -> HttpResponse:
    """Close the dialog without reloading the page, which may contain unsaved work."""
    if not request.htmx:
        return go(request, "dtp_detail", dtp.pk, message=f"{text}.")
    return trigger_client_event(with_toast(HttpResponse(), text, warnings), "dtp-changed", after="swap")
