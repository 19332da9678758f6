"""Operations on global variables."""

from collections.abc import Sequence

from ninja import Query, Status
from pydantic import Field

from tasks.api.auth import Request
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Edit, New, ResponseModel, Stored, fields_of
from tasks.documents.errors import Conflict
from variables import globals
from variables.access import denied, visible_globals
from variables.global_changes import require_creator
from variables.global_spec import GlobalSpec
from variables.models import GlobalVariable
from variables.web.lookups import get_or_not_found, managed_global
from workspaces.errors import Refusal

endpoints = Endpoints("Globals")


class Global(ResponseModel):
    id: int
    name: str
    usable: bool = Field(description="It is not controlled, or you have permission.")
    revision: int
    definition: Stored[GlobalSpec] = Field(description="Without the values if it is a secret, or not usable.")


def described(request: Request, variables: Sequence[GlobalVariable]) -> list[Answer]:
    values = globals.non_secret_values(variables)
    locked = set(denied(request.auth, [variable.name for variable in variables]))
    answers = []
    for variable in variables:
        usable = variable.name not in locked
        document = {name: getattr(variable, name) for name in ("name", "kind", "controlled", "group", "description")}
        document |= {"owner": variable.owner.username} | (values.get(variable.pk, {}) if usable else {})
        answers.append(fields_of(variable, Global, usable=usable, definition=document))
    return answers


@endpoints.get("globals", response=Page[Global])
def list_globals(request: Request, window: Query[Window], name: str | None = None, group: str | None = None) -> Answer:
    found = visible_globals(request.auth).filter(**given(name=name, group=group)).select_related("owner")
    page = page_of(request, found, window)
    return page | {"items": described(request, page["items"])}


@endpoints.post("globals", response={201: Global})
def create_global(request: Request, body: New[GlobalSpec]) -> Answer:
    require_creator(request.auth, "a global variable")
    globals.save_global(request.auth, body.definition, revision=0)
    return described(request, [globals.find_global(body.definition.name)])[0]


@endpoints.get("globals/{int:id}", response=Global)
def read_global(request: Request, id: int) -> Answer:
    return described(request, [get_or_not_found(visible_globals(request.auth), id)])[0]


@endpoints.put("globals/{int:id}", response=Global)
def save_global(request: Request, id: int, body: Edit[GlobalSpec]) -> Answer:
    """Update the variable. Keys that the definition omits keep their values."""
    variable = managed_global(request.auth, id, "change")
    if body.definition.name != variable.name:
        raise Refusal(f"A global variable keeps its name, and this one's is {variable}.")
    try:
        globals.save_global(request.auth, body.definition, body.revision)
    except globals.StaleGlobal:
        stored = read_global(request, id)
        raise Conflict(f"the global variable {variable}", stored["definition"], stored["revision"]) from None
    return described(request, [globals.find_global(variable.name)])[0]


@endpoints.delete("globals/{int:id}", response={204: None})
def delete_global(request: Request, id: int) -> Status[None]:
    globals.delete_global(request.auth, get_or_not_found(visible_globals(request.auth), id))
    return Status(204, None)
