from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from tasks.models.definition import Dtp
from workspaces.fields import DocumentField
from workspaces.models import Environment, User, Workspace
from workspaces.models.calendar import WithCalendar
from workspaces.permissions import GuardedQuerySet


class Run(WithCalendar):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    class Trigger(models.TextChoices):
        MANUAL = "manual"
        SCHEDULE = "schedule"
        EVENT = "event", "Trigger"
        BACKFILL = "backfill"
        DEBUG = "debug"

    ACTIVE = (State.QUEUED, State.RUNNING)

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="runs", db_index=False)
    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="runs", db_index=False)
    environment = models.CharField(max_length=4, choices=Environment)
    trigger = models.CharField(max_length=8, choices=Trigger, default=Trigger.MANUAL)
    started_by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)

    snapshots = DocumentField(help_text="DTP code to snapshot id: its own first, then those of the DTPs that it calls.")
    version = models.PositiveIntegerField(null=True, help_text="The published version, in Dev-Prod production.")
    parameters = DocumentField(default=dict, help_text="As given at launch.")
    only = ArrayField(models.TextField(), default=list, help_text="The chosen activities. Empty: all.")
    stop_after = models.TextField(blank=True, help_text="A debug run's last activity.")
    force = models.BooleanField(default=False, db_default=False, help_text="It reuses no earlier result.")
    test = DocumentField(null=True, help_text="The DtpTestSpec, if this debug run is a test. No list shows such a run.")
    timezone = models.CharField(max_length=64)
    scheduled_at = models.DateTimeField()
    business_date = models.DateField()
    frozen_at = models.DateTimeField(help_text="Globals and uploads are read as they were at this moment.")

    backfill = models.ForeignKey("Backfill", models.SET_NULL, null=True, related_name="runs")
    previous = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="next_runs", help_text="Must succeed first, as in a backfill."
    )
    awaited_dtps = ArrayField(models.TextField(), default=list, help_text="Their runs of this date must succeed first.")
    upstream_runs = ArrayField(
        models.BigIntegerField(), db_default=[], default=list, help_text="The runs whose rows and outputs it uses."
    )
    is_held = models.BooleanField(default=False, help_text="It waits for those runs, and has no turn yet.")

    state = models.CharField(max_length=9, choices=State, default=State.QUEUED)
    has_warnings = models.BooleanField(default=False, db_default=False, help_text="It succeeded, but a check warned.")
    cancel_requested = models.BooleanField(default=False)
    resumes = models.PositiveIntegerField(default=0)
    results_kept_at = models.DateTimeField(null=True, help_text="A resume accepted the changes of inputs up to here.")
    created_at = models.DateTimeField(db_default=Now())
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    workspace_path = "workspace"
    dtp_path = "dtp"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "-id"], name="runs_of_workspace"),
            models.Index(fields=["dtp", "environment", "-id"], name="runs_of_dtp"),
            models.Index(fields=["workspace", "business_date", "dtp"], name="runs_by_date"),
            models.Index(fields=["workspace"], condition=models.Q(state__in=["queued", "running"]), name="active_runs"),
            models.Index(fields=["id"], condition=models.Q(test__isnull=False), name="test_runs"),
            models.Index(fields=["finished_at"], condition=models.Q(state="failed"), name="failed_runs"),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def shown_state(self) -> str:
        return "warned" if self.has_warnings else self.state

    @property
    def is_debug(self) -> bool:
        return self.trigger == self.Trigger.DEBUG

    @property
    def is_unattended(self) -> bool:
        """Whether it started by itself, so that nobody is watching it."""
        return self.trigger in (self.Trigger.SCHEDULE, self.Trigger.EVENT)

    def uploads_moment(self) -> datetime:
        """Return the moment as of which it reads uploads. That includes the events that joined it in the queue."""
        latest = self.events.order_by("noticed_at").last() if self.trigger == self.Trigger.EVENT else None
        return max(self.frozen_at, latest.noticed_at) if latest else self.frozen_at

    @property
    def account(self) -> User | Workspace:
        """The account whose permissions apply to globals. A workspace means its production account."""
        in_production = self.workspace.is_dev_prod and self.environment == Environment.PROD
        return self.workspace if in_production or self.is_unattended else self.started_by


class RunPlan(models.Model):
    """A run's plan. It has its own table because it is large, and lists of runs do not need it."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="plan")
    document = models.TextField(help_text="A tasks.planning.plan.Plan as JSON.")
