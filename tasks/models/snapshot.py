from django.db import models

from tasks.models.definition import Dtp
from workspaces.fields import DocumentField
from workspaces.models import User, Workspace
from workspaces.permissions import GuardedQuerySet


class Snapshot(models.Model):
    """A DTP's definition, frozen. It never changes, so runs and versions share it."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    code = models.CharField(max_length=64)
    document = models.TextField(help_text="A FrozenDtp as JSON.")
    summary = DocumentField(help_text="The little that a launch needs: see tasks.definition.freezing.Summary.")
    unused_since = models.DateTimeField(null=True, help_text="When retention first found that nothing refers to it.")


class Version(models.Model):
    """A published DTP."""

    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    snapshots = DocumentField(help_text="DTP code to snapshot id: its own, and those of the DTPs that it calls.")
    datasets = DocumentField(default=list, help_text="The DatasetSpecs that it needs.")
    column_changes = DocumentField(
        default=dict,
        help_text="By dataset, the present name of each column renamed since, or null if dropped.",
    )
    note = models.TextField(blank=True)
    published_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    published_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "dtp__workspace"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dtp", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return str(self.number)
