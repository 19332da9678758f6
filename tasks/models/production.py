from django.contrib.postgres.fields import ArrayField
from django.db import models

from tasks.models.definition import Dtp
from workspaces.fields import DocumentField
from workspaces.models import Environment, User, Workspace
from workspaces.permissions import GuardedQuerySet


class Schedule(models.Model):
    """The progress of a DTP's schedule. Its cron expression follows the definition that production runs."""

    dtp = models.OneToOneField(Dtp, models.CASCADE, primary_key=True, related_name="schedule")
    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=64)
    next_at = models.DateTimeField(null=True, db_index=True, help_text="The first slot with no run. None: paused.")
    problem = models.TextField(blank=True, help_text="Why that slot could not start. It is kept, and tried again.")
    retry_at = models.DateTimeField(null=True)

    workspace_path = "dtp__workspace"
    dtp_path = "dtp"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"of {self.dtp}"

    @property
    def is_paused(self) -> bool:
        return self.next_at is None


class Backfill(models.Model):
    """A chain of runs over a range of business dates. Its state is that of its first run that has not succeeded."""

    class Every(models.TextChoices):
        SLOT = "slot", "Each slot of the schedule"
        DAY = "day", "Each day"
        MONTH = "month", "Each month's last day"

    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="backfills")
    environment = models.CharField(max_length=4, choices=Environment)
    first_day = models.DateField()
    last_day = models.DateField()
    every = models.CharField(max_length=5, choices=Every)
    parameters = DocumentField(default=dict)
    only = ArrayField(models.TextField(), default=list)
    started_by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    created_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "dtp__workspace"
    dtp_path = "dtp"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def workspace(self) -> Workspace:
        return self.dtp.workspace


class PublishRequest(models.Model):
    """An open request that an admin publish a DTP, or go back to one of its versions."""

    dtp = models.OneToOneField(Dtp, models.CASCADE, related_name="+")
    version = models.ForeignKey("Version", models.CASCADE, null=True, related_name="+", help_text="To go back to.")
    requester = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    note = models.TextField(blank=True)
    changes = ArrayField(models.TextField(), default=list, help_text="The difference when the request was made.")
    with_callers = models.BooleanField(default=False)
    authors = ArrayField(models.TextField(), default=list, help_text="Who may not decide it, under four eyes.")
    fingerprint = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "dtp__workspace"
    dtp_path = "dtp"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"go back to version {self.version} of {self.dtp}" if self.version_id else f"publish {self.dtp}"
