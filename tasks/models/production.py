from collections.abc import Mapping
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models

from tasks.models.definition import Dtp
from variables.timetable import Timetable
from workspaces.fields import DocumentField
from workspaces.models import Environment, User, Workspace
from workspaces.models.calendar import WithCalendar
from workspaces.permissions import GuardedQuerySet


class Timed(WithCalendar):
    """The progress of a timetable. It follows the definition that production runs."""

    cron = models.CharField(max_length=200, help_text="Empty if the DTP has only triggers.")
    only_working_days = models.BooleanField(default=False)
    working_day = models.SmallIntegerField(null=True)
    timezone = models.CharField(max_length=64)
    next_at = models.DateTimeField(null=True, db_index=True, help_text="The first slot that has not been handled.")

    class Meta:
        abstract = True

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.cron, self.timezone, self.working_days, self.only_working_days, self.working_day)

    def follow(self, schedule: Mapping[str, Any] | None, workspace: Workspace) -> bool:
        """Take on a ScheduleSpec's document, and return whether the timetable has changed."""
        before, new = self.timetable, Timetable.of(schedule or {"cron": ""}, workspace.timezone)
        self.cron, self.only_working_days, self.working_day = new.cron, new.only_working_days, new.working_day
        self.move_to(workspace)
        return self.timetable != before

    def move_to(self, workspace: Workspace) -> bool:
        """Take on the workspace's zone and calendar, and return whether the timetable has changed."""
        before = self.timetable
        self.timezone, self.calendar_id = workspace.timezone, workspace.calendar_id
        return self.timetable != before


class Schedule(Timed):
    """The state of a DTP that starts by itself, at slots or on triggers."""

    dtp = models.OneToOneField(Dtp, models.CASCADE, primary_key=True, related_name="schedule")
    is_paused = models.BooleanField(default=False)
    problem = models.TextField(blank=True, help_text="Why no run could start. It is tried again.")
    retry_at = models.DateTimeField(null=True)

    workspace_path = "dtp__workspace"
    dtp_path = "dtp"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return f"of {self.dtp}"


class Deadline(Timed):
    dtp = models.OneToOneField(Dtp, models.CASCADE, primary_key=True, related_name="deadline")
    since = models.DateTimeField(help_text="Its last slot, or when it was set.")
    had_success = models.BooleanField(null=True, help_text="Between its last two slots. None before its first.")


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
