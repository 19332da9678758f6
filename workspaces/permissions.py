"""The one permission rule. Pages, the API, commands and workers all narrow their querysets with `permitted`."""

from __future__ import annotations

from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self, TypeVar

from django.apps import apps
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.expressions import RawSQL

from workspaces.errors import Forbidden, NotFound

if TYPE_CHECKING:
    from django.contrib.auth.models import AnonymousUser

    from workspaces.models import User, Workspace

Model = TypeVar("Model", bound=models.Model)
DATASET = "workspaces.Dataset"


class Action(StrEnum):
    VIEW = "view"
    RUN = "run"
    EDIT = "edit"
    ADMINISTER = "administer"
    WRITE = "write"
    """Load or edit a dataset's rows. It is in no role, because it depends on the environment and on the stewards."""


ROLES: dict[str, tuple[Action, ...]] = {
    "viewer": (Action.VIEW,),
    "operator": (Action.VIEW, Action.RUN),
    "editor": (Action.VIEW, Action.RUN, Action.EDIT),
    "admin": (Action.VIEW, Action.RUN, Action.EDIT, Action.ADMINISTER),
}


def granted(user: User, action: Action, label: str, path: str) -> Q:
    """Return a filter for the rows whose related object at `path` grants the action to the user.

    `label` names that object's model, such as workspaces.Workspace.
    """
    return Q(**{f"{path}__in": _granting_objects(user.pk, action, label)})


@lru_cache(maxsize=4096)
def _granting_objects(user_id: int, action: Action, label: str) -> RawSQL:
    """Return a subquery for the ids of the objects that grant the action to the user.

    Only the SQL is cached, never its result. Every page needs it several times, and building it is the slowest part.
    """
    permission = {"permission__codename": f"{action}_{label.rpartition('.')[2].lower()}"}
    direct = apps.get_model(f"{label}UserPermission").objects.filter(user=user_id, **permission)
    by_group = apps.get_model(f"{label}GroupPermission").objects.filter(group__user=user_id, **permission)
    both = direct.values("content_object").union(by_group.values("content_object"), all=True)
    return RawSQL(*both.query.sql_with_params())


def _writable(user: User, model: Any) -> Q:
    """Return a filter for the datasets whose rows the user may change.

    For another model, it passes the rows of each workspace in which the user is an editor or a steward.
    """
    path = model.workspace_path
    is_member, is_editor, is_admin = (
        granted(user, action, "workspaces.Workspace", path) for action in (Action.VIEW, Action.EDIT, Action.ADMINISTER)
    )
    stewardships = apps.get_model("workspaces.Stewardship").objects.filter(
        granted(user, Action.WRITE, "workspaces.Stewardship", "pk"), workspace=OuterRef(path)
    )
    if model._meta.label == DATASET:
        stewardships = stewardships.filter(dataset=OuterRef("code"))
        is_editor = is_admin | is_editor & ~Q(workspace__mode="dev_prod", environment="prod")
    return is_editor | is_member & Q(Exists(stewardships))


class GuardedQuerySet(models.QuerySet[Model]):
    """A queryset that can be filtered by permission.

    Its model defines `workspace_path`, and also `dtp_path` if roles on a single DTP apply.
    """

    def permitted(self, user: User | AnonymousUser, action: Action) -> Self:
        if not user.is_authenticated or not user.is_active:
            return self.none()
        if user.is_superuser:
            return self.all()
        if action == Action.WRITE:
            return self.filter(_writable(user, self.model))
        workspace_path = self.model.workspace_path  # type: ignore[attr-defined]
        rule = granted(user, action, "workspaces.Workspace", workspace_path)
        dtp_path = getattr(self.model, "dtp_path", None)
        if dtp_path and action in (Action.RUN, Action.EDIT):
            is_member = granted(user, Action.VIEW, "workspaces.Workspace", workspace_path)
            rule |= is_member & granted(user, action, "tasks.Dtp", dtp_path)
        return self.filter(rule)

    def get_permitted(self, user: User | AnonymousUser, action: Action, **lookup: Any) -> Model:
        """Return the matching object if the user may perform the action on it.

        Raise NotFound for a non-member, and Forbidden, with the required role, for a member.
        """
        if found := self.permitted(user, action).filter(**lookup).first():
            return found
        kind = self.model._meta.verbose_name
        if visible := self.permitted(user, Action.VIEW).filter(**lookup).first():
            if action == Action.WRITE:
                raise _forbidden_to_write(user, visible)
            role = _least_role(action)
            raise Forbidden(
                f"{user} lacks permission to {action} the {kind} {visible}. Ask a workspace admin for the {role} role."
            )
        raise NotFound(f"There is no {kind} {list(lookup.values())[-1]}.")


def _least_role(action: Action) -> str:
    return next(role for role, actions in ROLES.items() if action in actions)


def _forbidden_to_write(user: User | AnonymousUser, subject: Any) -> Forbidden:
    rows, action = "rows in this workspace", Action.EDIT
    if subject._meta.label == DATASET:
        action = action_to_change(subject.workspace, subject.environment)
        rows = f"the rows of {subject}{' in production' if action == Action.ADMINISTER else ''}"
    return Forbidden(
        f"{user} lacks permission to load or edit {rows}. Ask a workspace admin for the {_least_role(action)} role, "
        "or to make you a steward of the dataset."
    )


def action_to_change(workspace: Workspace, environment: str) -> Action:
    """Return the permission needed to change an environment directly.

    Production in a Dev-Prod workspace requires an admin, as publishing does.
    """
    return Action.EDIT if workspace.environment(environment) == workspace.editing_environment else Action.ADMINISTER


def may(user: User | AnonymousUser, action: Action, instance: models.Model) -> bool:
    return GuardedQuerySet(type(instance)).permitted(user, action).filter(pk=instance.pk).exists()


def require(user: User, action: Action, instance: models.Model) -> None:
    if not (user.is_superuser and user.is_active):
        GuardedQuerySet(type(instance)).get_permitted(user, action, pk=instance.pk)


def require_loader(user: User, workspace: Workspace, environment: str, code: str) -> None:
    """Require the permission to load a file into the dataset, or to create it if it does not exist."""
    if dataset := workspace.datasets.filter(environment=environment, code=code).first():
        require(user, Action.WRITE, dataset)
        dataset.require_own_rows()
    else:
        require(user, action_to_change(workspace, environment), workspace)


def require_system_administrator(user: User, purpose: str) -> None:
    if not (user.is_superuser and user.is_active):
        raise Forbidden(f"{user} lacks permission to {purpose}. Ask a system administrator.")
