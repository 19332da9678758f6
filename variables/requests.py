"""Asking for permission to use globals, and deciding."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from django.db import transaction
from django.db.models import Q, QuerySet

from variables.access import live_grants, managed_by, manages, require_manager
from variables.accounts import INBOX, OWN_REQUESTS, Notices, deciders
from variables.globals import find_global
from variables.grants import State, close_request, end_of, lock, log, put_grant, term
from variables.models import GlobalVariable, PermissionRequest
from variables.models.grant import MAX_COMMENT, MAX_REASON, Account, account_fields, account_name
from workspaces.errors import Forbidden, NotFound, Refusal
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require

MAX_AT_ONCE = 100


@dataclass(frozen=True)
class PermissionWanted:
    names: Collection[str]
    account: Account
    until: date | None
    reason: str
    needed_in: Workspace | None = None
    needed_for: str = ""


def inbox(user: User) -> QuerySet[PermissionRequest]:
    """What waits for this person's decision."""
    waiting = PermissionRequest.objects.filter(state=State.PENDING, variable__in=managed_by(user))
    return waiting.exclude(requester=user)


@transaction.atomic
def request_use(actor: User, wish: PermissionWanted) -> list[PermissionRequest]:
    check_wish(actor, wish)
    notices = Notices(actor)
    requests = []
    for variable in lock([find_global(name).pk for name in wish.names]):
        check_needed(variable, wish)
        request = variable.requests.create(
            requester=actor,
            until=wish.until,
            expires_at=end_of(wish.until, wish.account),
            reason=wish.reason.strip(),
            needed_in=wish.needed_in,
            needed_for=wish.needed_for,
            **account_fields(wish.account),
        )
        log(actor, "request.create", request, f"{term(wish.until)}: {request.reason}")
        whose = "" if wish.account == actor else f" for {account_name(wish.account)}"
        notices.add(deciders(variable, actor), f"{actor} asks to use", variable, f"{whose}.", INBOX)
        requests.append(request)
    notices.send()
    return requests


def check_wish(actor: User, wish: PermissionWanted) -> None:
    if isinstance(wish.account, Workspace):
        require(actor, Action.EDIT, wish.account)
    elif wish.account != actor:
        raise Forbidden(f"{actor} lacks permission to ask on behalf of {wish.account}. People ask for themselves.")
    elif wish.until is None:
        raise Refusal("A person's permission needs an end date. Choose one.")
    if not 0 < len(wish.names) <= MAX_AT_ONCE:
        raise Refusal(f"Name 1 to {MAX_AT_ONCE} variables in one request.")
    if not 0 < len(wish.reason.strip()) <= MAX_REASON:
        raise Refusal(f"Give a reason of 1 to {MAX_REASON} characters.")


def check_needed(variable: GlobalVariable, wish: PermissionWanted) -> None:
    who = account_name(wish.account)
    if not variable.controlled:
        raise Refusal(f"{variable} is not under permission control, so anyone may use it. Leave it out.")
    if isinstance(wish.account, User) and manages(wish.account, variable):
        raise Refusal(f"{who} manages {variable}, and needs no permission for it. Leave it out.")
    if variable.requests.filter(state=State.PENDING, **account_fields(wish.account)).exists():
        raise Refusal(f"A request for {variable} for {who} is waiting already. Leave it out, or withdraw that one.")
    if is_covered(variable, wish.account, wish.until):
        raise Refusal(f"There is a grant of {variable} to {who} for that long already. Leave it out.")


def is_covered(variable: GlobalVariable, account: Account, until: date | None) -> bool:
    long_enough = Q(until=None) | Q(until__gte=until) if until else Q(until=None)
    return live_grants().filter(long_enough, content_object=variable, **account_fields(account)).exists()


@transaction.atomic
def decide(actor: User, ids: Collection[int], *, approve: bool, comment: str = "") -> None:
    """Decide all of these requests, or none."""
    if len(comment) > MAX_COMMENT:
        raise Refusal(f"The comment is too long. Keep it to {MAX_COMMENT} characters.")
    notices = Notices(actor)
    for request in locked_requests(ids):
        require_manager(actor, request.variable, "decide requests for")
        if request.requester == actor:
            raise Forbidden("Nobody decides their own request. Ask the owner or another system administrator.")
        require_pending(request)
        close_request(request, State.APPROVED if approve else State.REJECTED, actor, comment)
        if approve and not is_covered(request.variable, request.account, request.until):
            give(actor, request)
        news = f"{actor} {request.state} your request for"
        notices.add([request.requester], news, request.variable, f": {comment}" if comment else ".", OWN_REQUESTS)
    notices.send()


def give(actor: User, request: PermissionRequest) -> None:
    try:
        put_grant(actor, request.variable, request.account, request.until)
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
    notices.add(deciders(request.variable, actor), f"{actor} withdrew the request for", request.variable, ".", INBOX)
    notices.send()


def locked_requests(ids: Collection[int]) -> list[PermissionRequest]:
    if not 0 < len(ids) <= MAX_AT_ONCE:
        raise Refusal(f"Choose 1 to {MAX_AT_ONCE} requests.")
    chosen = PermissionRequest.objects.filter(pk__in=ids)
    lock(list(chosen.values_list("variable", flat=True)))
    rows = chosen.select_for_update(of=["self"]).select_related("variable", "requester", "user", "workspace")
    if len(requests := list(rows.order_by("pk"))) < len(set(ids)):
        raise NotFound("A chosen request no longer exists. Reload the page.")
    return requests


def require_pending(request: PermissionRequest) -> None:
    if request.state != State.PENDING:
        by = f" by {request.decided_by}" if request.decided_by else ""
        raise Refusal(f"The request for {request} is already {request.state}{by}. Nothing was changed.")
