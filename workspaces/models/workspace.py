from django.db import models
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from workspaces.errors import Refusal
from workspaces.models.calendar import WithCalendar
from workspaces.permissions import GuardedQuerySet


class Environment(models.TextChoices):
    """A basic workspace has only PROD."""

    DEV = "dev", "Development"
    PROD = "prod", "Production"


class Workspace(WithCalendar):
    class Mode(models.TextChoices):
        BASIC = "basic", "Basic"
        DEV_PROD = "dev_prod", "Dev-Prod"

    code = models.CharField(max_length=32, unique=True)
    name = models.CharField(max_length=200)
    timezone = models.CharField(max_length=64, default="UTC")
    mode = models.CharField(max_length=16, choices=Mode, default=Mode.BASIC)
    distributed = models.BooleanField(default=False)
    four_eyes = models.BooleanField(default=False, help_text="Whether an admin may not publish their own changes.")
    revision = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "pk"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        default_permissions = ("view",)
        permissions = [
            ("run_workspace", "Can run, backfill and cancel"),
            ("edit_workspace", "Can edit, load and debug"),
            ("administer_workspace", "Can manage members, publish and share"),
        ]

    def __str__(self) -> str:
        return self.code

    @property
    def is_dev_prod(self) -> bool:
        return self.mode == self.Mode.DEV_PROD

    @property
    def environments(self) -> list[Environment]:
        return [Environment.DEV, Environment.PROD] if self.is_dev_prod else [Environment.PROD]

    @property
    def editing_environment(self) -> Environment:
        """Return the environment in which saved definitions run and datasets are edited."""
        return self.environments[0]

    def environment(self, chosen: str | None) -> Environment:
        """Return the requested environment, or the editing environment if none was requested."""
        if not chosen:
            return self.editing_environment
        if chosen not in self.environments:
            raise Refusal(f"The workspace {self} has no environment {chosen}. It has {', '.join(self.environments)}.")
        return Environment(chosen)

    def schema(self, environment: str) -> str:
        return f"{self.code}_dev" if environment == Environment.DEV and self.is_dev_prod else self.code


class WorkspaceUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Workspace, models.CASCADE, related_name="user_permissions")


class WorkspaceGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Workspace, models.CASCADE, related_name="group_permissions")
