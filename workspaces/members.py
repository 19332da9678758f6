"""Who has which role in a workspace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.db.models import Q

from workspaces import audit
from workspaces.errors import Refusal, suggestion
from workspaces.models import User, Workspace, WorkspaceGroupPermission, WorkspaceUserPermission
from workspaces.permissions import ROLES, Action, require

Member = User | Group


def roles_of(workspace: Workspace) -> dict[Member, str]:
    """The role given to each user and each group. A group's people are not listed."""
    return {member: strongest_role(actions) for member, actions in held_actions(workspace).items()}


def set_role(actor: User, workspace: Workspace, member: Member, role: str | None) -> None:
    """None removes the member."""
    set_roles(actor, workspace, {member: role})


def set_roles(actor: User, workspace: Workspace, roles: Mapping[Member, str | None]) -> None:
    """All or nothing, so that one admin can take the place of another."""
    with keeping_admins():
        require(actor, Action.ADMINISTER, workspace)
        for member, role in roles.items():
            if role is not None and role not in ROLES:
                raise Refusal(f"There is no role {role}. Choose one of {', '.join(ROLES)}.{suggestion(role, ROLES)}")
            if hold(workspace, member, ROLES[role] if role else ()):
                audit.record(actor, "member.set" if role else "member.remove", title(member), workspace, role or "")


@contextmanager
def keeping_admins() -> Iterator[None]:
    """A transaction for a change of roles, groups or accounts, undone if it takes a workspace's last admin."""
    with transaction.atomic():
        # One change at a time: two that each leave an admin could together leave none.
        with connection.cursor() as cursor:
            cursor.execute(f"lock table {WorkspaceUserPermission._meta.db_table} in share row exclusive mode")
        before = _administered_workspaces()
        yield
        if orphans := sorted(before - _administered_workspaces()):
            raise Refusal(f"This would leave {', '.join(orphans)} without an admin. Make someone else its admin first.")


def _administered_workspaces() -> set[str]:
    admins = Q(permission__codename="administer_workspace")
    users = WorkspaceUserPermission.objects.filter(admins, user__is_active=True)
    groups = WorkspaceGroupPermission.objects.filter(admins, group__user__is_active=True)
    code = "content_object__code"
    return set(users.values_list(code, flat=True).union(groups.values_list(code, flat=True)))


def held_actions(thing: Any) -> dict[Member, set[str]]:
    """What each user and group was given on a workspace or a DTP."""
    held: dict[Member, set[str]] = defaultdict(set)
    for rows, field in ((thing.user_permissions, "user"), (thing.group_permissions, "group")):
        for row in rows.select_related(field, "permission"):
            held[getattr(row, field)].add(row.permission.codename.partition("_")[0])
    return dict(held)


def strongest_role(actions: set[str]) -> str:
    return next(role for role in reversed(ROLES) if ROLES[role][-1] in actions)


def hold(thing: Any, member: Member, actions: tuple[Action, ...]) -> bool:
    """Give the member exactly these actions on a workspace or a DTP, and say whether that changed anything."""
    rows, field = (thing.group_permissions, "group") if isinstance(member, Group) else (thing.user_permissions, "user")
    own = rows.filter(**{field: member})
    wanted = {f"{action}_{thing._meta.model_name}" for action in actions}
    if wanted == set(own.values_list("permission__codename", flat=True)):
        return False
    own.delete()
    permissions = Permission.objects.filter(content_type=ContentType.objects.get_for_model(thing), codename__in=wanted)
    rows.bulk_create(rows.model(content_object=thing, permission=each, **{field: member}) for each in permissions)
    return True


def title(member: Member) -> str:
    return f"group {member}" if isinstance(member, Group) else str(member)
