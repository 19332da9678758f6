"""Granting, ending and expiring permission to use a global."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import TypeVar, cast
from zoneinfo import ZoneInfo

from django.contrib.auth.models import Permission
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from variables.access import manages, require_manager
from variables.accounts import GIVEN_GRANTS, OWN_PERMISSIONS, OWN_REQUESTS, Notices, accounts_of, deciders, holders
from variables.models import GlobalVariable, Grant, PermissionRequest
from variables.models.grant import Account, account_fields, account_name
from workspaces import audit
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User, Workspace
from workspaces.models.user import SYSTEM_NAME
from workspaces.permissions import Action

NOTICE_BEFORE = timedelta(days=7)
LATEST_END = date(2999, 12, 31)
SWEPT_AT_ONCE = 200
State = PermissionRequest.State
Row = TypeVar("Row", Grant, PermissionRequest)


def end_of(until: date | None, account: Account) -> datetime | None:
    """When the last day is over: in the workspace's zone for a production account, else in UTC."""
    if until is None:
        return None
    if until > LATEST_END:
        raise Refusal(f"The end date {until} is too far away. Choose one up to {LATEST_END}.")
    zone = ZoneInfo(account.timezone) if isinstance(account, Workspace) else UTC
    end = datetime.combine(until + timedelta(days=1), time(), zone)
    if end <= timezone.now():
        raise Refusal(f"The end date {until} has passed. Choose today or a later day.")
    return end


def term(until: date | None) -> str:
    return f"until {until}" if until else "with no end"


def lock(variable_ids: Iterable[int]) -> list[GlobalVariable]:
    """Every change to a variable's grants and requests takes this lock first, so they happen one at a time."""
    return list(GlobalVariable.objects.select_for_update(no_key=True).filter(pk__in=variable_ids).order_by("pk"))


def log(actor: User | str, action: str, subject: Grant | PermissionRequest, detail: str = "") -> None:
    audit.record(actor, action, subject, subject.workspace, detail)


def put_grant(actor: User, variable: GlobalVariable, account: Account, until: date | None) -> Grant:
    if isinstance(account, User) and not account.is_active:
        raise Refusal(f"{account} is deactivated, and can be given no permission. Activate the account first.")
    terms = {
        "permission": Permission.objects.get_by_natural_key("use_globalvariable", "variables", "globalvariable"),
        "until": until,
        "expires_at": end_of(until, account),
        "warned": False,
        "granted_by": actor,
        "granted_at": timezone.now(),
    }
    given, created = Grant.objects.update_or_create(terms, content_object=variable, **account_fields(account))
    log(actor, "grant.give" if created else "grant.renew", given, term(until))
    return cast(Grant, given)


def close_request(request: PermissionRequest, state: State, actor: User | None, comment: str = "") -> None:
    request.state, request.decided_by, request.decided_at, request.comment = state, actor, timezone.now(), comment
    request.save(update_fields=["state", "decided_by", "decided_at", "comment"])
    verb = {State.APPROVED: "approve", State.REJECTED: "reject", State.WITHDRAWN: "withdraw", State.LAPSED: "lapse"}
    log(actor or SYSTEM_NAME, f"request.{verb[state]}", request, comment)


@transaction.atomic
def grant(actor: User, variables: Iterable[GlobalVariable], account: Account, until: date | None) -> None:
    """Grant directly, or give an existing grant a new end. It may come before the control is turned on."""
    notices = Notices(actor)
    for variable in lock(variable.pk for variable in variables):
        require_manager(actor, variable, "grant")
        put_grant(actor, variable, account, until)
        waiting = variable.requests.filter(state=State.PENDING, **account_fields(account))
        told = holders(account)
        for request in waiting.filter(until__lte=until) if until else waiting:
            state = State.WITHDRAWN if request.requester == actor else State.APPROVED
            close_request(request, state, actor, "Granted directly.")
            told.append(request.requester)
        notices.add(told, f"{actor} let {account_name(account)} use", variable, f" {term(until)}.", OWN_PERMISSIONS)
    notices.send()


@transaction.atomic
def revoke(actor: User, variable: GlobalVariable, account: Account) -> None:
    """End a grant. For its holder, or an admin of the workspace that holds it, this returns it."""
    (variable,) = lock([variable.pk]) or [variable]
    grants = variable.grants.filter(**account_fields(account))
    revokes = manages(actor, variable)
    if not revokes and not grants.filter(accounts_of(actor, Action.ADMINISTER)).exists():
        raise Forbidden(f"{actor} lacks permission to end this grant of {variable}. Ask the variable's owner.")
    if not (ended := grants.first()):
        why = " Its owner and system administrators need none." * (
            isinstance(account, User) and manages(account, variable)
        )
        raise Refusal(f"There is no grant of {variable} to {account_name(account)}.{why}")
    log(actor, "grant.revoke" if revokes else "grant.return", ended)
    ended.delete()
    notices = Notices(actor)
    news = f"{actor} {'revoked' if revokes else 'returned'} the permission of {account_name(account)} to use"
    notices.add(holders(account), news, variable, ".", OWN_PERMISSIONS)
    if not revokes:
        notices.add(deciders(variable), news, variable, ".", GIVEN_GRANTS)
    notices.send()


def sweep(now: datetime) -> None:
    """Announce expiries, and close requests whose end has passed. Enforcement does not wait for this."""
    unannounced = Grant.objects.filter(permission__isnull=False)
    soon = Q(warned=False, expires_at__gt=now, expires_at__lte=now + NOTICE_BEFORE)
    # Whoever was given only a few days hears of the end once half of them are over.
    half_over = Q(granted_at__lte=now - (F("expires_at") - now))
    with transaction.atomic():
        notices = Notices()
        for given in due(unannounced.filter(soon & half_over)):
            Grant.objects.filter(pk=given.pk).update(warned=True)
            announce(notices, given, f" ends on {given.until}. Renew it if it is still needed.")
        for given in due(unannounced.filter(expires_at__lte=now)):
            Grant.objects.filter(pk=given.pk).update(permission=None)
            log(SYSTEM_NAME, "grant.expire", given)
            announce(notices, given, " has expired.")
        for request in due(PermissionRequest.objects.filter(state=State.PENDING, expires_at__lte=now)):
            close_request(request, State.LAPSED, None, "Its end date passed before anyone decided.")
            notices.add([request.requester], "Your request for", request.variable, " has lapsed.", OWN_REQUESTS)
        notices.send()


def due(rows: QuerySet[Row]) -> QuerySet[Row]:
    """Two schedulers may sweep at once, and each row goes to one of them."""
    return rows.select_for_update(skip_locked=True).order_by("pk")[:SWEPT_AT_ONCE]


def announce(notices: Notices, given: Grant, news: str) -> None:
    variable = given.content_object
    if variable.controlled:
        whose = f"The permission of {account_name(given.account)} to use"
        notices.add(holders(given.account), whose, variable, news, OWN_PERMISSIONS)
        notices.add(deciders(variable), whose, variable, news, GIVEN_GRANTS)
