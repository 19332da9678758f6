"""Finding the users who have a role, directly or through a group."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from workspaces.models import User, Workspace, WorkspaceGroupPermission, WorkspaceUserPermission
from workspaces.permissions import Action


def members(workspaces: Iterable[Workspace], action: Action) -> QuerySet[User]:
    """Return the active users who may perform `action` in any of the workspaces."""
    role = {"content_object__in": list(workspaces), "permission__codename": f"{action}_workspace"}
    direct = Q(pk__in=WorkspaceUserPermission.objects.filter(**role).values("user"))
    by_group = Q(groups__in=WorkspaceGroupPermission.objects.filter(**role).values("group"))
    return active_people().filter(direct | by_group).distinct()


def active_people() -> QuerySet[User]:
    return User.people().filter(is_active=True)


def all_admins(workspace: Workspace) -> set[User]:
    """Return the workspace's admins and the system administrators."""
    return {*members([workspace], Action.ADMINISTER), *active_people().filter(is_superuser=True)}
