"""A workspace's templates: their code, task parameters and versions."""

from typing import Any

from django import forms
from django.db.models import OuterRef
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from tasks.definition import templates
from tasks.definition.catalog import Catalog
from tasks.definition.review import review_template
from tasks.definition.uses import activities_using
from tasks.documents.nested_form import NestedForm
from tasks.models import Template, TemplateVersion
from tasks.operations.registry import TEMPLATE_KINDS
from tasks.schema.spec import TemplateSpec
from tasks.schema.validation import validated
from tasks.web.workbench.cards import MODES
from tasks.web.workbench.descriptions import Reader
from tasks.web.workbench.draft_analysis import DraftAnalysis
from tasks.web.workbench.form_actions import FormAction
from tasks.web.workbench.from_form import parameter_documents, require_complete
from tasks.web.workbench.inputs import inputs_of, warnings_in
from tasks.web.workbench.saving import Outcome, RevisionForm, announcing, is_editable
from tasks.web.workbench.to_form import parameter_values
from workspaces.errors import NotFound
from workspaces.models import User, Workspace
from workspaces.permissions import Action
from workspaces.web.access import Request, needs
from workspaces.web.navigation import SEARCH, TABS, Hit, Link, Source
from workspaces.web.responses import ask, go, page_of, posted, refusals_in, show

KINDS = {key: kind.label for key, kind in TEMPLATE_KINDS.items()}
LISTED = 20


class TemplateForm(forms.Form):
    code = forms.CharField(widget=forms.TextInput({"autofocus": True, "autocomplete": "off"}))
    kind = forms.ChoiceField(choices=KINDS.items())


@needs(Action.VIEW, Workspace)
def list_templates(request: Request, workspace: Workspace) -> HttpResponse:
    newest = TemplateVersion.objects.filter(template=OuterRef("template")).order_by("-number").values("pk")[:1]
    text, read = request.GET.get("q", "").strip(), Reader(request.user)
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
            document = {"code": form.cleaned_data["code"], form.cleaned_data["kind"]: ""}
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
        request, form, f"Delete the template {template}?", "Delete", text="All its versions go with it.", danger=True
    )


@needs(Action.VIEW, Template, post=Action.EDIT)
def edit_template(request: Request, template: Template) -> HttpResponse:
    """`?version=` starts from an earlier version."""
    if request.method != "POST":
        return show_version(request, template, NestedForm.posted(request.GET).number("version"))
    sheet = NestedForm.posted(request.POST)
    outcome = Outcome(sheet)
    FormAction(sheet).perform()
    if not sheet.text("do"):
        with outcome.noting():
            outcome.mine = spec = typed(request, template, sheet)
            saved = templates.save_template(request.user, request.workspace, spec, sheet.number("revision"))
            text = f"Saved version {saved.version.number}" if saved.changed else "Nothing has changed"
            return announcing(show_version(request, template, 0), text, saved.warnings)
    return show_sheet(request, template, outcome, {"is_dirty": True})


@needs(Action.EDIT, Template)
@require_POST
def check_template(request: Request, template: Template) -> HttpResponse:
    return show(request, "tasks/workbench/findings.html", findings(request, template, NestedForm.posted(request.POST)))


def kind_of(sheet: NestedForm) -> str:
    return kind if (kind := sheet.text("kind")) in KINDS else "sql"


def typed(request: Request, template: Template, sheet: NestedForm) -> TemplateSpec:
    """It lists a parameter that is only what a new name would be if the newest version does."""
    require_complete(sheet)
    stored = template.versions.latest("number").document
    description = Reader(request.user).typed(sheet, stored.get("description"))
    bare = {"code": template.code, "description": description, kind_of(sheet): sheet.text("text")}
    spec = validated(TemplateSpec, bare | {"parameters": parameter_documents(sheet)})
    plain, listed = templates.infer_template_parameters(request.workspace, bare), stored.get("parameters", {})
    chosen = {name: each for name, each in spec.parameters.items() if each != plain.get(name) or name in listed}
    return spec.model_copy(update={"parameters": chosen})


def show_version(request: Request, template: Template, number: int) -> HttpResponse:
    newest = template.versions.latest("number")
    if not (version := template.versions.filter(number=number).first() if number else newest):
        raise NotFound(f"The template {template} has no version {number}.")
    spec = TemplateSpec.model_validate(version.document)
    values = {
        "revision": newest.number,
        "kind": spec.kind,
        "text": getattr(spec, spec.kind),
        "description": Reader(request.user).values(spec.description),
        "parameters": {name: parameter_values(each) for name, each in spec.parameters.items()},
    }
    return show_sheet(request, template, Outcome(NestedForm(values, is_editable(request))), {"shown": version.number})


def findings(request: Request, template: Template, sheet: NestedForm) -> dict[str, Any]:
    kind = kind_of(sheet)
    analysis = DraftAnalysis.of_template(request.user, template, {kind: sheet.text("text")}, parameter_documents(sheet))
    spec = TemplateSpec.model_construct(code=template.code, parameters=analysis.spec.parameters)
    notices = review_template(Catalog(request.workspace), spec.model_copy(update={kind: sheet.text("text")}))
    warnings = [("text", notice) for _, notice in warnings_in(sheet, notices)]
    return inputs_of(analysis, sheet, is_template=True) | {"template": template, "sheet": sheet, "warnings": warnings}


def show_sheet(request: Request, template: Template, outcome: Outcome, context: dict[str, Any]) -> HttpResponse:
    sheet, users = outcome.sheet, activities_using(request.workspace, f"template:{template.code}")
    context |= findings(request, template, sheet) | {
        "outcome": outcome,
        "descriptions": Reader(request.user).fields(sheet),
        "kinds": KINDS,
        "mode": MODES.get(kind_of(sheet), "pgsql"),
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
SEARCH.append(Source("Templates", "document-duplicate", 40, find_templates))
