"""The roles of users and groups in a workspace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.db.models import Q

from workspaces import audit
from workspaces.errors import Refusal, suggestion
from workspaces.models import User, Workspace, WorkspaceGroupPermission, WorkspaceUserPermission
from workspaces.permissions import ROLES, Action, may, require

Member = User | Group
# This prefix marks a group's name. It is unambiguous, because a user name cannot contain a space.
GROUP_PREFIX = "group "
MAX_SUGGESTED = 5000
"""The most names that a form suggests. Other names can still be typed."""


def roles_of(workspace: Workspace) -> dict[Member, str]:
    """Return the role of each user and each group. The users within a group are not listed."""
    return {member: strongest_role(actions) for member, actions in held_actions(workspace).items()}


def workspace_roles(member: Member) -> list[tuple[Workspace, str, Member]]:
    """Return (workspace, role, holder) for each of the member's roles. The holder is the member or its group."""
    by_group = WorkspaceGroupPermission.objects.select_related("content_object", "permission", "group")
    rows: list[Any] = list(by_group.filter(Q(group=member) if isinstance(member, Group) else Q(group__user=member)))
    if isinstance(member, User):
        rows += WorkspaceUserPermission.objects.select_related("content_object", "permission").filter(user=member)
    actions = defaultdict(set)
    for row in rows:
        actions[row.content_object, getattr(row, "group", member)].add(row.permission.codename.partition("_")[0])
    roles = [(workspace, strongest_role(held), holder) for (workspace, holder), held in actions.items()]
    return sorted(roles, key=lambda role: role[0].name)


def roles_through_groups(held: Mapping[Member, str], member: Member) -> dict[Group, str]:
    """Return the roles, among those that are held, that a user has through groups."""
    groups = member.groups.order_by("name") if isinstance(member, User) else ()
    return {group: held[group] for group in groups if group in held}


def set_role(actor: User, workspace: Workspace, member: Member, role: str | None) -> None:
    """Set the member's role in the workspace. A role of None removes the member."""
    set_roles(actor, workspace, {member: role})


def set_roles(actor: User, workspace: Workspace, roles: Mapping[Member, str | None]) -> None:
    """Set several roles in one transaction, so that one admin can replace another."""
    with keeping_admins():
        require(actor, Action.ADMINISTER, workspace)
        before = roles_of(workspace)
        for member, role in roles.items():
            if role is not None and role not in ROLES:
                raise Refusal(f"There is no role {role}. Choose one of {', '.join(ROLES)}.{suggestion(role, ROLES)}")
            if set_actions(workspace, member, ROLES[role] if role else ()):
                action, detail = "member.set" if role else "member.remove", audit.change(before.get(member), role)
                audit.record(actor, action, display_name(member), workspace, detail)
            if role is None:
                _drop_further_roles(workspace, member)


def _drop_further_roles(workspace: Workspace, member: Member) -> None:
    """Delete the member's roles on single DTPs and datasets, which would apply again if the member returned."""
    for label in ("tasks.Dtp", "workspaces.Stewardship"):
        model = apps.get_model(f"{label}{_kind(member)}permission")
        model.objects.filter(content_object__workspace=workspace, **{_kind(member): member}).delete()


def require_member(workspace: Workspace, member: Member) -> None:
    """Raise unless the user or group is a member, which a role on a single DTP or dataset requires."""
    if isinstance(member, User):
        is_member = may(member, Action.VIEW, workspace)
    else:
        is_member = workspace.group_permissions.filter(group=member).exists()
    if not is_member:
        advice = "Add them as a viewer first, under Settings › Members."
        raise Refusal(f"{display_name(member)} is not a member of {workspace}. {advice}")


@contextmanager
def keeping_admins() -> Iterator[None]:
    """Open a transaction that is rolled back if it removes a workspace's last admin.

    Use it for every change of roles, groups or accounts.
    """
    with transaction.atomic():
        # Allow one change at a time: two changes that each leave an admin could together leave none.
        with connection.cursor() as cursor:
            cursor.execute(f"lock table {WorkspaceUserPermission._meta.db_table} in share row exclusive mode")
        before = _administered_workspaces()
        yield
        if codes := sorted(before - _administered_workspaces()):
            raise Refusal(f"This would leave {', '.join(codes)} without an admin. Make someone else its admin first.")


def _administered_workspaces() -> set[str]:
    admins = Q(permission__codename="administer_workspace")
    users = WorkspaceUserPermission.objects.filter(admins, user__is_active=True)
    groups = WorkspaceGroupPermission.objects.filter(admins, group__user__is_active=True)
    code = "content_object__code"
    return set(users.values_list(code, flat=True).union(groups.values_list(code, flat=True)))


def held_actions(instance: Any) -> dict[Member, set[str]]:
    """Return the actions granted to each user and group on a workspace, a DTP or a stewardship."""
    return _actions_by_member(User, instance.user_permissions, "user") | _actions_by_member(
        Group, instance.group_permissions, "group"
    )


def _actions_by_member(model: type[Member], rows: Any, field: str) -> dict[Member, set[str]]:
    actions = defaultdict(set)
    for member_id, codename in rows.values_list(field, "permission__codename"):
        actions[member_id].add(codename.partition("_")[0])
    holders = model.objects.filter(pk__in=rows.values(field))
    return {member: actions[member.pk] for member in holders if member.pk in actions}


def strongest_role(actions: set[str]) -> str:
    return next(role for role in reversed(ROLES) if ROLES[role][-1] in actions)


def set_actions(instance: Any, member: Member, actions: tuple[Action, ...]) -> bool:
    """Grant the member exactly these actions on the object. Return whether anything changed."""
    field = _kind(member)
    rows = getattr(instance, f"{field}_permissions")
    own = rows.filter(**{field: member})
    wanted = {f"{action}_{instance._meta.model_name}" for action in actions}
    if wanted == set(own.values_list("permission__codename", flat=True)):
        return False
    own.delete()
    permissions = Permission.objects.filter(
        content_type=ContentType.objects.get_for_model(instance), codename__in=wanted
    )
    rows.bulk_create(rows.model(content_object=instance, permission=each, **{field: member}) for each in permissions)
    return True


def _kind(member: Member) -> str:
    return "group" if isinstance(member, Group) else "user"


def find_member(text: str) -> Member:
    if text.startswith(GROUP_PREFIX):
        found: Member | None = Group.objects.filter(name__iexact=text.removeprefix(GROUP_PREFIX)).first()
    else:
        found = User.people().filter(username__iexact=text).first() or Group.objects.filter(name__iexact=text).first()
    if found is None:
        hint = suggestion(text, all_display_names()) or " A system administrator can create it."
        raise Refusal(f"There is no user or group “{text}”.{hint}")
    return found


def all_display_names() -> list[str]:
    groups = Group.objects.order_by("name").values_list("name", flat=True)[:MAX_SUGGESTED]
    return [*(GROUP_PREFIX + name for name in groups), *active_names()]


def active_names() -> list[str]:
    people = User.people().filter(is_active=True).order_by("username")
    return list(people.values_list("username", flat=True)[:MAX_SUGGESTED])


def display_name(member: Member) -> str:
    return GROUP_PREFIX + member.name if isinstance(member, Group) else str(member)
