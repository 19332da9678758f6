"""Who has which role in a workspace."""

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
from workspaces.permissions import ROLES, Action, require

Member = User | Group
# A user's name has no space, so this tells the two apart.
GROUP = "group "
MAX_SUGGESTED = 5000
"""A name beyond these can still be typed."""


def roles_of(workspace: Workspace) -> dict[Member, str]:
    """The role given to each user and each group. A group's people are not listed."""
    return {member: strongest_role(actions) for member, actions in held_actions(workspace).items()}


def workspace_roles(member: Member) -> list[tuple[Workspace, str, Member]]:
    """Each role that the member has, and to whom it was given: to them, or to one of their groups."""
    by_group = WorkspaceGroupPermission.objects.select_related("content_object", "permission", "group")
    rows: list[Any] = list(by_group.filter(Q(group=member) if isinstance(member, Group) else Q(group__user=member)))
    if isinstance(member, User):
        rows += WorkspaceUserPermission.objects.select_related("content_object", "permission").filter(user=member)
    actions = defaultdict(set)
    for row in rows:
        actions[row.content_object, getattr(row, "group", member)].add(row.permission.codename.partition("_")[0])
    roles = [(workspace, strongest_role(held), holder) for (workspace, holder), held in actions.items()]
    return sorted(roles, key=lambda role: role[0].name)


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
            if role is None:
                _drop_dtp_roles(workspace, member)


def _drop_dtp_roles(workspace: Workspace, member: Member) -> None:
    """Or they would come back to life when the member is added again, as a mere viewer."""
    model = apps.get_model("tasks", f"dtp{_kind(member)}permission")
    model.objects.filter(content_object__workspace=workspace, **{_kind(member): member}).delete()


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
    return _held(User, thing.user_permissions, "user") | _held(Group, thing.group_permissions, "group")


def _held(model: type[Member], rows: Any, field: str) -> dict[Member, set[str]]:
    actions = defaultdict(set)
    for member_id, codename in rows.values_list(field, "permission__codename"):
        actions[member_id].add(codename.partition("_")[0])
    holders = model.objects.filter(pk__in=rows.values(field))
    return {member: actions[member.pk] for member in holders if member.pk in actions}


def strongest_role(actions: set[str]) -> str:
    return next(role for role in reversed(ROLES) if ROLES[role][-1] in actions)


def hold(thing: Any, member: Member, actions: tuple[Action, ...]) -> bool:
    """Give the member exactly these actions on a workspace or a DTP, and say whether that changed anything."""
    field = _kind(member)
    rows = getattr(thing, f"{field}_permissions")
    own = rows.filter(**{field: member})
    wanted = {f"{action}_{thing._meta.model_name}" for action in actions}
    if wanted == set(own.values_list("permission__codename", flat=True)):
        return False
    own.delete()
    permissions = Permission.objects.filter(content_type=ContentType.objects.get_for_model(thing), codename__in=wanted)
    rows.bulk_create(rows.model(content_object=thing, permission=each, **{field: member}) for each in permissions)
    return True


def _kind(member: Member) -> str:
    return "group" if isinstance(member, Group) else "user"


def member_titled(text: str) -> Member:
    if text.startswith(GROUP):
        found: Member | None = Group.objects.filter(name__iexact=text.removeprefix(GROUP)).first()
    else:
        found = User.people().filter(username__iexact=text).first()
    if found is None:
        hint = suggestion(text, all_titles()) or " A system administrator can create it."
        raise Refusal(f"There is no user or group “{text}”.{hint}")
    return found


def all_titles() -> list[str]:
    groups = Group.objects.order_by("name").values_list("name", flat=True)[:MAX_SUGGESTED]
    return [*(GROUP + name for name in groups), *active_names()]


def active_names() -> list[str]:
    people = User.people().filter(is_active=True).order_by("username")
    return list(people.values_list("username", flat=True)[:MAX_SUGGESTED])


def title(member: Member) -> str:
    return GROUP + member.name if isinstance(member, Group) else str(member)
