"""Requests for controlled globals, and grants."""

from datetime import date, datetime
from typing import Literal, Self

from django.db.models import Q, QuerySet
from ninja import Query, Status
from pydantic import Field, model_validator

from tasks.api.auth import Request
from tasks.api.lookups import workspace_for
from tasks.api.paging import Page, Window, given, page_of
from tasks.api.routing import Endpoints
from tasks.api.schema import Answer, Day, Named, ResponseModel
from tasks.schema.validation import only_key
from variables.access import managed_by, require_manager, visible_globals
from variables.accounts import accounts_of, find_group, find_person
from variables.grants import grant, revoke
from variables.models import GlobalVariable, Grant, PermissionRequest
from variables.models.grant import ACCOUNT_FIELDS, MAX_COMMENT, MAX_REASON, Account, account_fields
from variables.requests import MAX_AT_ONCE, RequestDetails, decide, request_use, withdraw
from variables.spec import Name
from variables.web.lookups import get_or_not_found
from workspaces.errors import NotFound, Refusal
from workspaces.models import User
from workspaces.permissions import Action
from workspaces.spec import Exact, Spec

endpoints = Endpoints("Permissions")
RequestState = Literal["pending", "approved", "rejected", "withdrawn", "lapsed"]


class ForAccount(ResponseModel):
    id: int
    user: Named | None
    group: Named | None
    workspace: Named | None = Field(description="The workspace, if this is for a production account.")
    until: date | None = Field(description="The last day.")


class RequestDetail(ForAccount):
    variable: Named
    requester: Named
    reason: str
    state: RequestState
    created_at: datetime
    decided_by: Named | None
    decided_at: datetime | None
    comment: str


class NewRequests(ResponseModel):
    items: list[RequestDetail] = Field(description="One for each variable, because their owners decide separately.")


class GrantDetail(ForAccount):
    variable: Named = Field(validation_alias="content_object")
    is_expired: bool
    granted_by: Named
    granted_at: datetime


class GrantTerms(Spec):
    workspace: Exact | None = Field(default=None, description="For this workspace's production account.")
    group: Exact | None = Field(default=None, description="For the members of this group.")
    until: Day | None = Field(default=None, description="The last day.")


class NewPermissionRequest(GrantTerms):
    variables: tuple[Name, ...] = Field(min_length=1, max_length=MAX_AT_ONCE)
    reason: Exact = Field(min_length=1, max_length=MAX_REASON)


class Decision(Spec):
    approve: bool
    comment: Exact = Field(default="", max_length=MAX_COMMENT)
    until: Day | None = Field(default=None, description="The last day to grant, if not the one that was requested.")


class NewGrant(GrantTerms):
    variable: Name
    user: Exact | None = None

    @model_validator(mode="after")
    def check_one_account(self) -> Self:
        only_key(self, ACCOUNT_FIELDS, "A grant")
        return self


def requests_of(user: User) -> QuerySet[PermissionRequest]:
    concerned = Q(requester=user) | accounts_of(user, Action.EDIT) | Q(variable__in=managed_by(user))
    related = ("variable", "requester", *ACCOUNT_FIELDS, "decided_by")
    return PermissionRequest.objects.filter(concerned).select_related(*related)


def grants_of(user: User) -> QuerySet[Grant]:
    concerned = accounts_of(user, Action.EDIT) | Q(content_object__in=managed_by(user))
    return Grant.objects.filter(concerned).select_related("content_object", *ACCOUNT_FIELDS, "granted_by")


def variables_named(user: User, *names: str) -> list[GlobalVariable]:
    found = visible_globals(user).in_bulk(names, field_name="name")
    if unknown := set(names) - found.keys():
        raise NotFound(f"There is no global variable {', '.join(sorted(unknown))}.")
    return list(found.values())


def shared_account(request: Request, terms: GrantTerms) -> Account | None:
    """Return the group or the production account that the terms name, if any."""
    if terms.workspace is not None and terms.group is not None:
        raise Refusal("Name either a group or a workspace.")
    if terms.workspace is not None:
        return workspace_for(request, terms.workspace)
    return None if terms.group is None else find_group(terms.group)


@endpoints.get("requests", response=Page[RequestDetail])
def list_requests(
    request: Request, window: Query[Window], state: RequestState | None = None, variable: str | None = None
) -> Answer:
    """List requests, newest first: yours, those of workspaces you edit, and those for variables you manage."""
    found = requests_of(request.auth).filter(**given(state=state, variable__name=variable))
    return page_of(request, found, window, newest_first=True)


@endpoints.post("requests", response={201: NewRequests})
def create_requests(request: Request, body: NewPermissionRequest) -> Answer:
    """Request permission for yourself or your group, which requires an end date, or for a production account."""
    account = shared_account(request, body) or request.auth
    names = [variable.name for variable in variables_named(request.auth, *body.variables)]
    return {"items": request_use(request.auth, RequestDetails(names, account, body.until, body.reason))}


@endpoints.get("requests/{int:id}", response=RequestDetail)
def read_request(request: Request, id: int) -> PermissionRequest:
    return get_or_not_found(requests_of(request.auth), id)


@endpoints.post("requests/{int:id}/withdraw", response=RequestDetail)
def withdraw_request(request: Request, id: int) -> PermissionRequest:
    withdraw(request.auth, read_request(request, id).pk)
    return read_request(request, id)


@endpoints.post("requests/{int:id}/decide", response=RequestDetail)
def decide_request(request: Request, id: int, body: Decision) -> PermissionRequest:
    """Approve or reject a request, as the variable's owner or a system administrator. The requester cannot."""
    decide(request.auth, [read_request(request, id).pk], approve=body.approve, comment=body.comment, until=body.until)
    return read_request(request, id)


@endpoints.get("grants", response=Page[GrantDetail])
def list_grants(request: Request, window: Query[Window], variable: str | None = None) -> Answer:
    """List your grants, those of workspaces that you edit, and those of variables that you manage."""
    return page_of(request, grants_of(request.auth).filter(**given(content_object__name=variable)), window)


@endpoints.post("grants", response=GrantDetail)
def give_grant(request: Request, body: NewGrant) -> Grant:
    """Grant permission directly, or change a grant's end date.

    Members of a workspace can read any value that an activity writes into its datasets.
    """
    (variable,) = variables_named(request.auth, body.variable)
    # Check this before looking up the user, so that others cannot test which names exist.
    require_manager(request.auth, variable, "grant")
    account = shared_account(request, body) or find_person(body.user or "")
    grant(request.auth, [variable], account, body.until)
    return variable.grants.get(**account_fields(account))


@endpoints.delete("grants/{int:id}", response={204: None})
def end_grant(request: Request, id: int) -> Status[None]:
    """Revoke a grant, or give up your own."""
    ended = get_or_not_found(grants_of(request.auth), id)
    revoke(request.auth, ended.content_object, ended.account)
    return Status(204, None)
