"""Creates, decides and withdraws requests for permission to use global variables."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import QuerySet

from variables.access import managed_by, manages, require_manager
from variables.accounts import INBOX, OWN_REQUESTS, Notices, approvers, holders
from variables.globals import find_global
from variables.grants import (
    State,
    close_request,
    describe_end_date,
    expiry_time,
    grants_lasting,
    lock_variables,
    record_event,
    save_grant,
)
from variables.models import GlobalVariable, Grant, PermissionRequest
from variables.models.grant import ACCOUNT_FIELDS, MAX_COMMENT, MAX_REASON, Account, account_fields, account_name
from workspaces.errors import Forbidden, NotFound, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require

MAX_AT_ONCE = 100


@dataclass(frozen=True)
class RequestDetails:
    """The details of a new request: which variables, for which account, until when and why."""

    names: Collection[str]
    account: Account
    until: date | None
    reason: str
    needed_in: Workspace | None = None
    needed_for: str = ""


def inbox(user: User) -> QuerySet[PermissionRequest]:
    """Return the pending requests that the user can decide."""
    waiting = PermissionRequest.objects.filter(state=State.PENDING, variable__in=managed_by(user))
    return waiting.exclude(requester=user)


@transaction.atomic
def request_use(actor: User, details: RequestDetails) -> list[PermissionRequest]:
    check_details(actor, details)
    notices = Notices(actor)
    requests = []
    for variable in lock_variables([find_global(name).pk for name in details.names]):
        check_needed(variable, details)
        request = variable.requests.create(
            requester=actor,
            until=details.until,
            expires_at=expiry_time(details.until, details.account),
            reason=details.reason.strip(),
            needed_in=details.needed_in,
            needed_for=details.needed_for,
            **account_fields(details.account),
        )
        record_event(actor, "request.create", request, f"{describe_end_date(details.until)}: {request.reason}")
        whose = "" if details.account == actor else f" for {account_name(details.account)}"
        notices.add(approvers(variable, actor), f"{actor} asks to use", variable, f"{whose}.", INBOX)
        requests.append(request)
    notices.send()
    return requests


def check_details(actor: User, details: RequestDetails) -> None:
    if isinstance(details.account, Workspace):
        require(actor, Action.EDIT, details.account)
    elif actor not in holders(details.account):
        raise Forbidden(
            f"{actor} lacks permission to ask on behalf of {account_name(details.account)}. "
            "Users ask for themselves and for their groups."
        )
    elif details.until is None:
        whose = "group" if isinstance(details.account, Group) else "person"
        raise Refusal(f"A {whose}'s permission needs an end date. Choose one.")
    if not 0 < len(details.names) <= MAX_AT_ONCE:
        raise Refusal(f"Name 1 to {MAX_AT_ONCE} variables in one request.")
    if not 0 < len(details.reason.strip()) <= MAX_REASON:
        raise Refusal(f"Give a reason of 1 to {MAX_REASON} characters.")


def check_needed(variable: GlobalVariable, details: RequestDetails) -> None:
    """Raise if the account does not need a new request for the variable."""
    who = account_name(details.account)
    if not variable.controlled:
        raise Refusal(f"{variable} is not under permission control, so anyone may use it. Leave it out.")
    if isinstance(details.account, User) and manages(details.account, variable):
        raise Refusal(f"{who} manages {variable}, and needs no permission for it. Leave it out.")
    if variable.requests.filter(state=State.PENDING, **account_fields(details.account)).exists():
        raise Refusal(f"A request for {variable} for {who} is already pending. Leave it out, or withdraw the request.")
    if grants_lasting([variable], details.account, details.until).exists():
        raise Refusal(f"A grant of {variable} to {who} already covers that period. Leave it out.")


@transaction.atomic
def decide(actor: User, ids: Collection[int], *, approve: bool, comment: str = "", until: date | None = None) -> None:
    """Decide all of these requests, or none. An approval lasts until the requested day, unless `until` is given."""
    if len(comment) > MAX_COMMENT:
        raise Refusal(f"The comment is too long. Keep it to {MAX_COMMENT} characters.")
    notices = Notices(actor)
    for request in locked_requests(ids):
        require_manager(actor, request.variable, "decide requests for")
        if request.requester == actor:
            raise Forbidden("You cannot decide your own request. Ask the owner or another system administrator.")
        require_pending(request)
        terms = ""
        if approve:
            granted = grant_request(actor, request, until)
            request.until, terms = granted.until, f" {describe_end_date(granted.until)}"
        close_request(request, State.APPROVED if approve else State.REJECTED, actor, comment)
        message, ending = f"{actor} {request.state} your request for", f": {comment}" if comment else "."
        notices.add([request.requester], message, request.variable, terms + ending, OWN_REQUESTS)
    notices.send()


def grant_request(actor: User, request: PermissionRequest, until: date | None) -> Grant:
    """Return the grant that fulfils the request. An existing grant that lasts longer is kept."""
    expiry_time(until, request.account)
    until = until or request.until
    if longer := grants_lasting([request.variable], request.account, until).first():
        return longer
    try:
        return save_grant(actor, request.variable, request.account, until)
    except Refusal as refusal:
        raise Refusal(f"The request for {request} can only be rejected. {refusal}") from None


@transaction.atomic
def withdraw(actor: User, request_id: int) -> None:
    (request,) = locked_requests([request_id])
    if request.requester != actor:
        raise Forbidden(f"{actor} lacks permission to withdraw this request. Only its requester can.")
    require_pending(request)
    close_request(request, State.WITHDRAWN, actor)
    notices = Notices(actor)
    notices.add(approvers(request.variable, actor), f"{actor} withdrew the request for", request.variable, ".", INBOX)
    notices.send()


def locked_requests(ids: Collection[int]) -> list[PermissionRequest]:
    if not 0 < len(ids) <= MAX_AT_ONCE:
        raise Refusal(f"Choose 1 to {MAX_AT_ONCE} requests.")
    chosen = PermissionRequest.objects.filter(pk__in=ids)
    lock_variables(list(chosen.values_list("variable", flat=True)))
    rows = chosen.select_for_update(of=["self"]).select_related("variable", "requester", *ACCOUNT_FIELDS)
    if len(requests := list(rows.order_by("pk"))) < len(set(ids)):
        raise NotFound("A chosen request no longer exists. Reload the page.")
    return requests


def require_pending(request: PermissionRequest) -> None:
    if request.state != State.PENDING:
        by = f" by {request.decided_by}" if request.decided_by else ""
        raise Refusal(f"The request for {request} is already {request.state}{by}. Nothing was changed.")
