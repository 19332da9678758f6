"""Templates and their versions."""

from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.lookups import row_for, workspace_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import (
    Answer,
    Edit,
    Named,
    New,
    Number,
    ResponseModel,
    Stored,
    WithWarnings,
    fields_of,
    warnings_of,
)
from tasks.definition import templates
from tasks.models import Template, TemplateVersion
from tasks.schema.spec import TemplateSpec
from workspaces.errors import NotFound, Refusal
from workspaces.permissions import Action

endpoints = Endpoints("Templates")


class TemplateSummary(ResponseModel):
    id: int
    workspace: Named
    code: str


class TemplateDetail(TemplateSummary):
    revision: int = Field(description="The number of this version.")
    definition: Stored[TemplateSpec]


class SavedTemplate(WithWarnings, TemplateDetail):
    pass


def detail(version: TemplateVersion) -> Answer:
    return fields_of(version.template, TemplateDetail, revision=version.number, definition=version.document)


def saved(result: templates.SavedTemplate) -> Answer:
    return detail(result.version) | warnings_of(result.warnings)


@endpoints.get("workspaces/{slug:workspace}/templates", response=Page[TemplateSummary])
def list_templates(request: Request, workspace: str, window: Query[Window], code: str | None = None) -> Answer:
    return page_of(request, workspace_for(request, workspace).templates.filter(**given(code=code)), window)


@endpoints.post("workspaces/{slug:workspace}/templates", response={201: SavedTemplate})
def create_template(request: Request, workspace: str, body: New[TemplateSpec]) -> Answer:
    return saved(templates.save_template(request.auth, workspace_for(request, workspace), body.definition, revision=0))


@endpoints.get("templates/{int:id}", response=TemplateDetail)
def read_template(request: Request, id: int, version: Number | None = None) -> Answer:
    """Return the template's newest version, or the version that you name."""
    template = row_for(request, Template, id)
    if found := template.versions.filter(**given(number=version)).order_by("number").last():
        return detail(found)
    raise NotFound(f"The template {template} has no version {version}.")


@endpoints.put("templates/{int:id}", response=SavedTemplate)
def save_template(request: Request, id: int, body: Edit[TemplateSpec]) -> Answer:
    """Add a version. Activities keep the one that they are pinned to."""
    template = row_for(request, Template, id, Action.EDIT)
    if body.definition.code != template.code:
        raise Refusal(f"A template keeps its code, and this one's is {template}.")
    return saved(templates.save_template(request.auth, template.workspace, body.definition, body.revision))


@endpoints.delete("templates/{int:id}", response={204: None})
def delete_template(request: Request, id: int, revision: Number | None = None) -> Status[None]:
    templates.delete_template(request.auth, row_for(request, Template, id), revision)
    return Status(204, None)
