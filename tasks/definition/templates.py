"""Saving and deleting templates. A saved version never changes, because activities are pinned to it."""

from dataclasses import dataclass

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.editing import editing
from tasks.definition.parameters import complete_parameters
from tasks.definition.review import review_template
from tasks.definition.scope import Names
from tasks.definition.store import is_same
from tasks.definition.uses import activities_using
from tasks.documents.errors import Conflict, DefinitionError, DefinitionWarning, Place
from tasks.models import Template, TemplateVersion
from tasks.schema.spec import ActivitySpec, DtpSpec, TemplateSpec
from tasks.schema.validation import Document, validated
from variables.spec import ParameterSpec
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require
from workspaces.utilities.phrases import listed


@dataclass(frozen=True)
class SavedTemplate:
    version: TemplateVersion
    changed: bool
    warnings: list[DefinitionWarning]


def save_template(
    actor: User, workspace: Workspace, document: TemplateSpec | Document, revision: int | None
) -> SavedTemplate:
    """Create the template that the document names, or give it a new version if it changed.

    `revision` is the number of the newest version that the caller saw: 0 only creates, and None does either.
    """
    require(actor, Action.EDIT, workspace)
    spec = validated(TemplateSpec, document)
    with editing(workspace) as catalog:
        newest = catalog.templates.newest.get(spec.code, 0)
        if revision == 0 and newest:
            raise DefinitionError(
                Place(path=("code",)), f"There is a template {spec.code} already. Choose another code."
            )
        require_newest(catalog, spec.code, revision)
        if changed := not newest or not is_same(spec, catalog.templates[f"{spec.code}:{newest}"]):
            version = add_version(actor, catalog, spec, newest + 1)
        else:
            version = catalog.templates.versions.get(template__code=spec.code, number=newest)
        return SavedTemplate(version, changed, review_template(catalog, spec))


def save_first_code(actor: User, template: Template, spec: TemplateSpec) -> SavedTemplate:
    """Save a template that was created without code. Its empty version is replaced, unless an activity uses it."""
    require(actor, Action.EDIT, template.workspace)
    with editing(template.workspace) as catalog:
        newest = template.versions.latest("number")
        if not is_empty(newest):
            raise Conflict(f"the template {template}", newest.document, newest.number)
        if not activities_using(template.workspace, f"template:{template.code}").exists():
            newest.delete()
        version = add_version(actor, catalog, spec, template.versions.count() + 1)
        return SavedTemplate(version, True, review_template(catalog, spec))


def is_empty(version: TemplateVersion) -> bool:
    """Return whether this is the version that a template has between its creation and its first code."""
    spec = TemplateSpec.model_validate(version.document)
    return version.number == 1 and not spec.text


def delete_template(actor: User, template: Template, revision: int | None = None) -> None:
    """Delete the template with all its versions, unless an activity uses one."""
    workspace = template.workspace
    require(actor, Action.EDIT, workspace)
    with editing(workspace) as catalog:
        require_newest(catalog, template.code, revision)
        rows = activities_using(workspace, f"template:{template.code}").values_list("dtp__code", "code")
        if users := listed(["/".join(row) for row in rows]):
            raise Refusal(f"The template {template} is used by {users}. Remove it there first.")
        audit.record(actor, "template.delete", template, workspace)
        Template.objects.filter(pk=template.pk).delete()


def infer_template_parameters(workspace: Workspace, document: TemplateSpec | Document) -> dict[str, ParameterSpec]:
    """Return the template's task parameters: the listed ones, and a default entry for each other name in its code."""
    spec = validated(TemplateSpec, document)
    operation = {spec.kind: getattr(spec, spec.kind)}
    activity = ActivitySpec.model_validate(
        {"code": spec.code, "parameters": spec.parameters, "operations": [operation]}
    )
    return complete_parameters(Names(Catalog(workspace), Outline(DtpSpec(code=spec.code), {})), activity, {})


def add_version(actor: User, catalog: Catalog, spec: TemplateSpec, number: int) -> TemplateVersion:
    """Store a new version of the template. Call this inside `editing`."""
    require(actor, Action.EDIT, catalog.workspace)
    newest = catalog.templates.newest
    newest[spec.code] = max(number, newest.get(spec.code, 0))
    template, _ = catalog.workspace.templates.get_or_create(code=spec.code)
    audit.record(actor, "template.save", template, catalog.workspace, f"version {number}")
    return template.versions.create(number=number, document=spec.document(), saved_by=actor)


def require_newest(catalog: Catalog, code: str, revision: int | None) -> None:
    newest = catalog.templates.newest.get(code, 0)
    if revision not in (None, newest):
        stored = catalog.templates[f"{code}:{newest}"].document() if newest else None
        raise Conflict(f"the template {code}", stored, newest)
