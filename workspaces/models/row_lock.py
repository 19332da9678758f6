from django.contrib.postgres.fields import ArrayField
from django.db import models

from workspaces.fields import DocumentField
from workspaces.models.user import User
from workspaces.models.workspace import Environment, Workspace
from workspaces.permissions import GuardedQuerySet


class RowLock(models.Model):
    """A lock that closes the rows with certain values. After it is reopened, it stays as a record."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="row_locks")
    environment = models.CharField(max_length=4, choices=Environment)
    name = models.CharField(max_length=64)
    where = DocumentField(help_text="Each column, with the values of which a closed row has one.")
    datasets = ArrayField(models.TextField(), default=list, help_text="Empty for all that have the columns.")
    renamed_columns = models.JSONField(default=dict, help_text="By dataset: the present names of renamed columns.")
    timezone = models.CharField(max_length=64, help_text="The zone in which its days and months begin.")
    reason = models.TextField()
    closed_by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    closed_at = models.DateTimeField(auto_now_add=True)
    reopening_reason = models.TextField(blank=True)
    reopened_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    reopened_at = models.DateTimeField(null=True)

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        verbose_name = "lock"
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "environment", "name"],
                condition=models.Q(reopened_at=None),
                name="one_row_lock_a_name",
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def condition(self) -> str:
        """Return the closed values in words."""
        return " and ".join(f"{column} = {' or '.join(values)}" for column, values in self.where.items())
