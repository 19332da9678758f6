from datetime import datetime, timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models

from tasks.models.run import Run
from workspaces.permissions import GuardedQuerySet
from workspaces.warehouse.names import Site


class DebugPartition(models.Model):
    """The schema with one debug run's copies. Whoever started the run owns it."""

    LIFETIME = timedelta(days=7)

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="debug_partition")
    datasets = ArrayField(models.TextField())
    created_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "run__workspace"
    dtp_path = "run__dtp"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"of run {self.pk}"

    @property
    def environment(self) -> str:
        return self.run.environment

    @property
    def site(self) -> Site:
        return Site.of(self.run.workspace, self.environment, self.pk)

    @property
    def expires_at(self) -> datetime:
        return self.created_at + self.LIFETIME
