from django.contrib.postgres.fields import ArrayField
from django.db import models

from workspaces.models import Environment, Workspace
from workspaces.permissions import GuardedQuerySet


class StoredVariable(models.Model):
    """A variable that Set Variables stored with the workspace scope."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="stored_variables", db_index=False)
    environment = models.CharField(max_length=4, choices=Environment)
    name = models.CharField(max_length=32)
    value = models.TextField(blank=True)
    origin = models.TextField()
    globals_used = ArrayField(models.TextField(), default=list, help_text="The globals that it may be derived from.")
    set_at = models.DateTimeField(auto_now=True)

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "environment", "name"], name="one_stored_variable")]

    def __str__(self) -> str:
        return self.name
