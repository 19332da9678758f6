"""Who may use, see and manage a global. Each answer comes from the database as it is now."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from variables.models import DeletedGlobal, GlobalValue, GlobalVariable, Grant
from variables.models.grant import Account, account_fields, account_name
from workspaces.errors import Forbidden
from workspaces.models import User, Workspace
from workspaces.permissions import Action

HOW_TO_ASK = "Request it under Permission management › Variable permission management."


def live_grants() -> QuerySet[Grant]:
    return Grant.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()))


def permitted_users(variable: GlobalVariable) -> QuerySet[User]:
    """Return the users who may use the global even when it is controlled."""
    return _permitted_users(variable.pk, variable.owner_id)


def permitted_workspaces(variable: GlobalVariable) -> QuerySet[Workspace]:
    """Return the workspaces whose production account may use the global even when it is controlled."""
    return Workspace.objects.filter(pk__in=live_grants().filter(content_object=variable).values("workspace"))


def _permitted_users(variable: int | OuterRef, owner: int | OuterRef) -> QuerySet[User]:
    grants = live_grants().filter(Q(user=OuterRef("pk")) | Q(group__user=OuterRef("pk")), content_object=variable)
    return User.objects.filter(Q(is_superuser=True) | Q(pk=owner) | Q(Exists(grants)), is_active=True)


def permitted_filter(account: Account) -> Q:
    """Return a filter for the globals that the account may use even when they are controlled."""
    if isinstance(account, User):
        # Workers keep users for a whole run, so the flags on the object may be stale.
        return Q(Exists(_permitted_users(OuterRef(OuterRef("pk")), OuterRef("owner")).filter(pk=account.pk)))
    return Q(Exists(live_grants().filter(content_object=OuterRef("pk"), **account_fields(account))))


def grants_to(user: User) -> QuerySet[Grant]:
    """Return the live grants of the user and of the user's groups, with those that last longest first."""
    own = live_grants().filter(Q(user=user) | Q(group__in=user.groups.all()))
    return own.order_by(F("until").desc(nulls_first=True))


def denied(account: Account, names: Iterable[str]) -> list[str]:
    """Return the names of the controlled globals, among `names`, that the account may not use."""
    if not (names := set(names)):
        return []
    controlled = GlobalVariable.objects.filter(name__in=names, controlled=True)
    return sorted(controlled.exclude(permitted_filter(account)).values_list("name", flat=True))


def require_use(account: User | Workspace, names: Iterable[str]) -> None:
    if missing := denied(account, names):
        who = account_name(account) if isinstance(account, User) else f"The production account of {account}"
        raise Forbidden(
            f"{who} lacks permission to use the global variable{'s' * (len(missing) > 1)} {', '.join(missing)}. "
            + HOW_TO_ASK
        )


def entry_as_of(moment: datetime, variable_path: str) -> Coalesce:
    """Return the id of the history entry that was current at `moment`, or of the first if all are later."""
    history = GlobalValue.objects.filter(variable=OuterRef(variable_path)).values("pk")
    return Coalesce(Subquery(history.filter(set_at__lte=moment).order_by("-pk")[:1]), history.order_by("pk")[:1])


def hidden_from(user: User, names: Iterable[str], as_of: datetime | None = None) -> list[str]:
    """Return the globals, among `names`, whose values must be hidden from the user in run records.

    `as_of` is when the values were frozen. Without it, any value that the name ever had counts.
    """
    if not (names := set(names)) or (user.is_superuser and user.is_active):
        return []
    existing = GlobalVariable.objects.filter(name__in=names)
    entries = GlobalValue.objects.filter(variable=OuterRef("pk"), controlled=True)
    deleted = DeletedGlobal.objects.filter(name__in=names).exclude(owner=user, owner__is_active=True)
    if as_of:
        entries = entries.filter(pk=entry_as_of(as_of, "variable"))
        deleted = deleted.filter(Q(deleted_at__gte=as_of) | ~Q(name__in=existing.values("name")))
    locked = existing.filter(Q(controlled=True) | Q(Exists(entries))).exclude(permitted_filter(user))
    return sorted(locked.values_list("name", flat=True).union(deleted.values_list("name", flat=True)))


def visible_globals(user: User) -> QuerySet[GlobalVariable]:
    """Return the globals whose names and descriptions the user may see.

    Members of any workspace see all of them, so that they know what to request.
    """
    is_member = Exists(Workspace.objects.permitted(user, Action.VIEW))
    return GlobalVariable.objects.filter(Q(is_member) | permitted_filter(user))


def manages(user: User, variable: GlobalVariable) -> bool:
    """Return whether the user is the variable's owner or a system administrator."""
    return user.is_active and (user.is_superuser or variable.owner_id == user.pk)


def managed_by(user: User) -> QuerySet[GlobalVariable]:
    if not user.is_active:
        return GlobalVariable.objects.none()
    return GlobalVariable.objects.all() if user.is_superuser else GlobalVariable.objects.filter(owner=user)


def require_manager(user: User, variable: GlobalVariable, purpose: str) -> None:
    if not manages(user, variable):
        raise Forbidden(
            f"{user} lacks permission to {purpose} the global variable {variable}. "
            "Ask its owner or a system administrator."
        )
