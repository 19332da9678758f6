"""The pages for a workspace's templates: their code, task parameters and versions."""

from typing import Any

from django import forms
from django.db.models import OuterRef
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import replace_url

from tasks.definition import templates
from tasks.definition.catalog import Catalog
from tasks.definition.review import review_template
from tasks.definition.uses import activities_using
from tasks.documents.nested_form import NestedForm
from tasks.models import Template, TemplateVersion
from tasks.operations.check import Check, CheckSpec
from tasks.operations.registry import TEMPLATE_KINDS
from tasks.schema.spec import TemplateSpec
from tasks.schema.validation import validated
from tasks.web.workbench.cards import MODES, SEVERITIES
from tasks.web.workbench.descriptions import DescriptionReader
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.form_actions import FormAction
from tasks.web.workbench.from_form import parameter_documents, require_complete
from tasks.web.workbench.inputs import inputs_of, warnings_in
from tasks.web.workbench.saving import RevisionForm, SaveOutcome, is_editable, with_toast
from tasks.web.workbench.to_form import parameter_values
from workspaces.errors import NotFound
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.navigation import SEARCH, TABS, Hit, Link, SearchProvider
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show

KINDS = {key: kind.label for key, kind in TEMPLATE_KINDS.items()}
LISTED = 20


class TemplateForm(forms.Form):
    code = forms.CharField(widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}))
    kind = forms.ChoiceField(choices=KINDS.items())


@needs(Action.VIEW, Workspace)
def list_templates(request: Request, workspace: Workspace) -> HttpResponse:
    newest = TemplateVersion.objects.filter(template=OuterRef("template")).order_by("-number").values("pk")[:1]
    text, read = request.GET.get("q", "").strip(), DescriptionReader(request.user)
    found = TemplateVersion.objects.filter(template__workspace=workspace, template__code__icontains=text, pk=newest)
    page = page_of(request, found.select_related("saved_by").order_by("template__code"))
    specs = [(version, TemplateSpec.model_validate(version.document)) for version in page]
    rows = [(version, spec.code, KINDS[spec.kind], read(spec.description)) for version, spec in specs]
    context = {"page": page, "rows": rows, "editable": is_editable(request)}
    return show(request, "tasks/workbench/templates.html", context, partial="results")


@needs(Action.EDIT, Workspace)
def create_template(request: Request, workspace: Workspace) -> HttpResponse:
    form = TemplateForm(posted(request))
    if form.is_valid():
        with refusals_in(form, "code"):
            document = {"code": form.cleaned_data["code"], **code_of(NestedForm({"kind": form.cleaned_data["kind"]}))}
            version = templates.save_template(request.user, workspace, document, 0).version
            return go(request, "template_detail", version.template_id, message=f"Created {version.template}.")
    return ask(request, form, "New template", "Create")


@needs(Action.EDIT, Template)
def delete_template(request: Request, template: Template) -> HttpResponse:
    form = RevisionForm(posted(request), initial={"revision": template.versions.latest("number").number})
    if form.is_valid():
        with refusals_in(form):
            templates.delete_template(request.user, template, form.cleaned_data["revision"])
            return go(request, "template_list", request.workspace.code, message=f"Deleted {template}.")
    return ask(
        request,
        form,
        f"Delete the template {template}?",
        "Delete",
        text="All its versions are deleted too.",
        danger=True,
    )


@needs(Action.VIEW, Template, post=Action.EDIT)
def edit_template(request: Request, template: Template) -> HttpResponse:
    """Show or save a template. `?version=` opens an earlier version."""
    if request.method != "POST":
        return show_version(request, template, NestedForm.posted(request.GET).number("version"))
    form = NestedForm.posted(request.POST)
    outcome = SaveOutcome(form)
    FormAction(form).perform()
    if not form.text("do"):
        with outcome.collect_errors():
            outcome.submitted = spec = spec_from_form(request, template, form)
            if revision := form.number("revision"):
                saved = templates.save_template(request.user, request.workspace, spec, revision)
            else:
                saved = templates.save_first_code(request.user, template, spec)
            text = f"Saved version {saved.version.number}" if saved.changed else "Nothing has changed"
            response = with_toast(show_version(request, template, 0), text, saved.warnings)
            # The address may name the earlier version that was opened.
            return replace_url(response, request.path)
    return show_form(request, template, outcome, {"is_dirty": True})


@needs(Action.EDIT, Template)
@require_POST
def check_template(request: Request, template: Template) -> HttpResponse:
    return show(request, "tasks/workbench/findings.html", findings(request, template, NestedForm.posted(request.POST)))


def kind_of(form: NestedForm) -> str:
    return kind if (kind := form.text("kind")) in KINDS else "sql"


def code_of(form: NestedForm) -> dict[str, Any]:
    """Return the key of the template's document that has its code."""
    if (kind := kind_of(form)) != Check.key:
        return {kind: form.text("text")}
    severity = "warn" if form.text("severity") == "warn" else "error"
    return {kind: CheckSpec.model_construct(query=form.text("text"), message=form.text("message"), severity=severity)}


def spec_from_form(request: Request, template: Template, form: NestedForm) -> TemplateSpec:
    """Return the form's template. A parameter with inferred settings is listed only if it was listed before."""
    require_complete(form)
    stored = template.versions.latest("number").document
    description = DescriptionReader(request.user).from_form(form, stored.get("description"))
    bare = {"code": template.code, "description": description, **code_of(form)}
    spec = validated(TemplateSpec, bare | {"parameters": parameter_documents(form)})
    plain, listed = templates.infer_template_parameters(request.workspace, bare), stored.get("parameters", {})
    chosen = {name: each for name, each in spec.parameters.items() if each != plain.get(name) or name in listed}
    return spec.model_copy(update={"parameters": chosen})


def show_version(request: Request, template: Template, number: int) -> HttpResponse:
    newest = template.versions.latest("number")
    if not (version := template.versions.filter(number=number).first() if number else newest):
        raise NotFound(f"The template {template} has no version {number}.")
    spec = TemplateSpec.model_validate(version.document)
    values = {
        "revision": 0 if templates.is_empty(newest) else newest.number,
        "kind": spec.kind,
        "text": spec.text,
        **(spec.operation().form_values() if spec.kind == Check.key else {}),
        "description": DescriptionReader(request.user).values(spec.description),
        "parameters": {name: parameter_values(each) for name, each in spec.parameters.items()},
    }
    return show_form(
        request, template, SaveOutcome(NestedForm(values, is_editable(request))), {"shown": version.number}
    )


def findings(request: Request, template: Template, form: NestedForm) -> dict[str, Any]:
    analysis = DraftAnalysis.of_template(request.user, template, code_of(form), parameter_documents(form))
    spec = TemplateSpec.model_construct(code=template.code, parameters=analysis.spec.parameters)
    notices = review_template(Catalog(request.workspace), spec.model_copy(update=code_of(form)))
    warnings = [("text", notice) for _, notice in warnings_in(form, notices)]
    return inputs_of(analysis, form, is_template=True) | {"template": template, "form": form, "warnings": warnings}


def show_form(request: Request, template: Template, outcome: SaveOutcome, context: dict[str, Any]) -> HttpResponse:
    form, users = outcome.form, activities_using(request.workspace, f"template:{template.code}")
    context |= findings(request, template, form) | {
        "outcome": outcome,
        "descriptions": DescriptionReader(request.user).fields(form),
        "kinds": KINDS,
        "severities": SEVERITIES,
        "mode": MODES.get(kind_of(form), "pgsql"),
        "versions": template.versions.order_by("-number").select_related("saved_by").defer("document")[:LISTED],
        "users": [(activity, pinned_by(activity.document, template)) for activity in users[:LISTED]],
        "more_users": max(0, users.count() - LISTED),
    }
    return show(request, "tasks/workbench/template.html", context, partial="form", status=outcome.status)


def pinned_by(activity: dict[str, Any], template: Template) -> list[int]:
    return sorted({each["version"] for each in activity["operations"] if each.get("template") == template.code})


def find_templates(user: User, text: str, limit: int) -> list[Hit]:
    rows = Template.objects.permitted(user, Action.VIEW).filter(code__icontains=text).order_by("code")
    found = rows.values_list("pk", "code", "workspace__name")[:limit]
    return [Hit(code, reverse("template_detail", args=[pk]), workspace) for pk, code, workspace in found]


TABS.append(Link("Templates", "template_list", "document-duplicate", 40))
SEARCH.append(SearchProvider("Templates", "document-duplicate", 40, find_templates))
