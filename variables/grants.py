"""Grants, revokes and expires permission to use a global variable."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import TypeVar, cast
from zoneinfo import ZoneInfo

from django.contrib.auth.models import Permission
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from variables.access import live_grants, manages, require_manager
from variables.accounts import (
    GIVEN_GRANTS,
    INBOX,
    OWN_PERMISSIONS,
    OWN_REQUESTS,
    Notices,
    accounts_of,
    approvers,
    holders,
)
from variables.models import GlobalVariable, Grant, PermissionRequest
from variables.models.grant import Account, account_fields, account_name
from workspaces import audit
from workspaces.errors import Forbidden, Refusal
from workspaces.models import User, Workspace
from workspaces.models.user import SYSTEM_NAME
from workspaces.permissions import Action
from workspaces.utilities.phrases import listed

NOTICE_BEFORE = timedelta(days=7)
LATEST_END = date(2999, 12, 31)
SWEEP_BATCH_SIZE = 200
State = PermissionRequest.State
Row = TypeVar("Row", Grant, PermissionRequest)


def expiry_time(until: date | None, account: Account) -> datetime | None:
    """Return the end of the last day: in the workspace's zone for a production account, otherwise in UTC."""
    if until is None:
        return None
    if until > LATEST_END:
        raise Refusal(f"The end date {until} is too far away. Choose one up to {LATEST_END}.")
    zone = ZoneInfo(account.timezone) if isinstance(account, Workspace) else UTC
    end = datetime.combine(until + timedelta(days=1), time(), zone)
    if end <= timezone.now():
        raise Refusal(f"The end date {until} has passed. Choose today or a later day.")
    return end


def describe_end_date(until: date | None) -> str:
    return f"until {until}" if until else "with no end"


def lock_variables(variable_ids: Iterable[int]) -> list[GlobalVariable]:
    """Lock the variables and return them.

    Every change to a variable's grants and requests takes this lock first, so the changes happen one at a time.
    """
    return list(GlobalVariable.objects.select_for_update(no_key=True).filter(pk__in=variable_ids).order_by("pk"))


def record_event(actor: User | str, action: str, subject: Grant | PermissionRequest, detail: str = "") -> None:
    audit.record(actor, action, subject, subject.workspace, detail)


def save_grant(actor: User, variable: GlobalVariable, account: Account, until: date | None) -> Grant:
    if isinstance(account, User) and not account.is_active:
        raise Refusal(f"{account} is deactivated, so it cannot be granted permission. Activate the account first.")
    terms = {
        "permission": Permission.objects.get_by_natural_key("use_globalvariable", "variables", "globalvariable"),
        "until": until,
        "expires_at": expiry_time(until, account),
        "warned": False,
        "granted_by": actor,
        "granted_at": timezone.now(),
    }
    earlier = variable.grants.filter(**account_fields(account)).first()
    row, _ = Grant.objects.update_or_create(terms, content_object=variable, **account_fields(account))
    if earlier:
        record_event(
            actor, "grant.renew", row, audit.change(describe_end_date(earlier.until), describe_end_date(until))
        )
    else:
        record_event(actor, "grant.give", row, describe_end_date(until))
    return cast(Grant, row)


def grants_lasting(variables: Iterable[GlobalVariable], account: Account, until: date | None) -> QuerySet[Grant]:
    """Return the account's grants of these variables that last at least until that day. None means with no end."""
    long_enough = Q(until=None) | Q(until__gte=until) if until else Q(until=None)
    return live_grants().filter(long_enough, content_object__in=variables, **account_fields(account))


def describe_shortening(variables: Iterable[GlobalVariable], account: Account, until: date | None) -> str:
    """Describe the existing grants that this end date would shorten, or return an empty text if there are none."""
    longer = grants_lasting(variables, account, until).exclude(until=until).select_related("content_object")
    held = [f"{row.content_object} {describe_end_date(row.until)}" for row in longer.order_by("content_object__name")]
    return f"This shortens the permission of {account_name(account)}, which was for {listed(held)}." if held else ""


def close_request(request: PermissionRequest, state: State, actor: User | None, comment: str = "") -> None:
    request.state, request.decided_by, request.decided_at, request.comment = state, actor, timezone.now(), comment
    request.save(update_fields=["state", "decided_by", "decided_at", "comment", "until"])
    verb = {State.APPROVED: "approve", State.REJECTED: "reject", State.WITHDRAWN: "withdraw", State.LAPSED: "lapse"}
    record_event(actor or SYSTEM_NAME, f"request.{verb[state]}", request, comment)


@transaction.atomic
def grant(actor: User, variables: Iterable[GlobalVariable], account: Account, until: date | None) -> None:
    """Grant permission without a request, or change an existing grant's end date.

    This is also allowed before permission control is turned on.
    """
    notices = Notices(actor)
    for variable in lock_variables(variable.pk for variable in variables):
        require_manager(actor, variable, "grant")
        save_grant(actor, variable, account, until)
        waiting = variable.requests.filter(state=State.PENDING, **account_fields(account))
        recipients = holders(account)
        for request in waiting.filter(until__lte=until) if until else waiting:
            state = State.WITHDRAWN if request.requester == actor else State.APPROVED
            close_request(request, state, actor, "Granted directly.")
            recipients.append(request.requester)
        notices.add(
            recipients,
            f"{actor} let {account_name(account)} use",
            variable,
            f" {describe_end_date(until)}.",
            OWN_PERMISSIONS,
        )
    notices.send()


@transaction.atomic
def revoke(actor: User, variable: GlobalVariable, account: Account) -> None:
    """End a grant. If its holder or an admin of the holding workspace ends it, it is recorded as returned."""
    (variable,) = lock_variables([variable.pk]) or [variable]
    grants = variable.grants.filter(**account_fields(account))
    is_manager = manages(actor, variable)
    if not is_manager and not grants.filter(accounts_of(actor, Action.ADMINISTER)).exists():
        raise Forbidden(f"{actor} lacks permission to end this grant of {variable}. Ask the variable's owner.")
    if not (ended := grants.first()):
        why = " Its owner and system administrators do not need one." * (
            isinstance(account, User) and manages(account, variable)
        )
        raise Refusal(f"There is no grant of {variable} to {account_name(account)}.{why}")
    record_event(
        actor, "grant.revoke" if is_manager else "grant.return", ended, f"granted {describe_end_date(ended.until)}"
    )
    ended.delete()
    notices = Notices(actor)
    message = f"{actor} {'revoked' if is_manager else 'gave up'} the permission of {account_name(account)} to use"
    notices.add(holders(account), message, variable, ".", OWN_PERMISSIONS)
    if not is_manager:
        notices.add(approvers(variable), message, variable, ".", GIVEN_GRANTS)
    notices.send()


def pass_on_requests(actor: User, variables: Iterable[GlobalVariable]) -> None:
    """Tell those who now decide the pending requests, after the variables' owner has changed or been deactivated."""
    notices = Notices(actor)
    for variable in lock_variables(variable.pk for variable in variables):
        for request in variable.requests.filter(state=State.PENDING).select_related("requester", "user"):
            if request.user and manages(request.user, variable):
                close_request(request, State.WITHDRAWN, actor, "The owner needs no permission.")
            else:
                recipients = approvers(variable, request.requester)
                notices.add(recipients, "Requests for", variable, " now wait for your decision.", INBOX)
    notices.send()


def sweep(now: datetime) -> None:
    """Send expiry notifications, and close the requests whose end date has passed.

    A grant stops working when it expires, whether or not this function has run.
    """
    unannounced = Grant.objects.filter(permission__isnull=False)
    soon = Q(warned=False, expires_at__gt=now, expires_at__lte=now + NOTICE_BEFORE)
    # For a short grant, the warning waits until half of its time has passed.
    half_over = Q(granted_at__lte=now - (F("expires_at") - now))
    with transaction.atomic():
        notices = Notices()
        for row in lock_batch(unannounced.filter(soon & half_over)):
            Grant.objects.filter(pk=row.pk).update(warned=True)
            notify_of_expiry(notices, row, f" ends on {row.until}. Renew it if it is still needed.")
        for row in lock_batch(unannounced.filter(expires_at__lte=now)):
            Grant.objects.filter(pk=row.pk).update(permission=None)
            record_event(SYSTEM_NAME, "grant.expire", row)
            notify_of_expiry(notices, row, " has expired.")
        for request in lock_batch(PermissionRequest.objects.filter(state=State.PENDING, expires_at__lte=now)):
            close_request(request, State.LAPSED, None, "Its end date passed before anyone decided.")
            notices.add([request.requester], "Your request for", request.variable, " has lapsed.", OWN_REQUESTS)
        notices.send()


def lock_batch(rows: QuerySet[Row]) -> QuerySet[Row]:
    """Lock and return a batch of rows. Locked rows are skipped, because two schedulers may run at once."""
    return rows.select_for_update(skip_locked=True).order_by("pk")[:SWEEP_BATCH_SIZE]


def notify_of_expiry(notices: Notices, row: Grant, message: str) -> None:
    variable = row.content_object
    if variable.controlled:
        whose = f"The permission of {account_name(row.account)} to use"
        notices.add(holders(row.account), whose, variable, message, OWN_PERMISSIONS)
        notices.add(approvers(variable), whose, variable, message, GIVEN_GRANTS)
