"""The files that runs export, and their deliveries."""

import posixpath
from typing import Self

from django.contrib.auth.models import AnonymousUser
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now

from tasks.models.run import Run
from tasks.models.step import Step
from workspaces.models import Connection, Environment, StoredFile, User, Workspace
from workspaces.permissions import Action, GuardedQuerySet


class RunFileQuerySet(GuardedQuerySet["RunFile"]):
    def permitted(self, user: User | AnonymousUser, action: Action) -> Self:
        # The file of a deleted run is only waiting to be deleted too.
        return super().permitted(user, action).exclude(run=None)

    def committed(self) -> "RunFileQuerySet":
        return self.filter(step__state=Step.State.SUCCEEDED, step__token=F("token"))


class RunFile(models.Model):
    """A file that an attempt exported. It is saved before the attempt commits, and counts only if that succeeds."""

    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="files", db_index=False)
    step = models.ForeignKey(Step, models.DO_NOTHING, related_name="files", db_constraint=False)
    token = models.UUIDField(help_text="The attempt's.")
    path = models.TextField()
    stored = models.OneToOneField(StoredFile, models.CASCADE, related_name="run_file")
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    rows = models.BigIntegerField()
    subject = models.TextField(blank=True)
    message = models.TextField(blank=True)
    created_at = models.DateTimeField(db_default=Now())

    workspace_path = "run__workspace"
    dtp_path = "run__dtp"
    objects = RunFileQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["run", "id"], name="files_of_run")]

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


class FileDelivery(models.Model):
    """The delivery of a file to one store or one recipient."""

    class State(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"
        WITHHELD = "withheld", "Left out on purpose"

    OWED = (State.PENDING, State.FAILED)

    file = models.ForeignKey(RunFile, models.CASCADE, related_name="deliveries")
    store = models.TextField(blank=True, help_text="The name of a connection. Empty for mail.")
    recipient = models.TextField(blank=True, help_text="A user name or an address, as the operation gave it.")
    address = models.TextField(blank=True, help_text="Where the mail went.")
    state = models.CharField(max_length=9, choices=State, default=State.PENDING)
    note = models.TextField(blank=True, help_text="The latest error, or why it is withheld.")
    delivered_at = models.DateTimeField(null=True)

    resumes = models.PositiveIntegerField(help_text="The run's count when the present tries began.")
    tries = models.PositiveIntegerField(default=0)
    gate = models.BigIntegerField(null=True, help_text="The step that waits for the next try.")
    due_at = models.DateTimeField(null=True)
    key = models.TextField(blank=True, help_text="Names the hidden file of the latest try in the store.")
    is_in_doubt = models.BooleanField(default=False, help_text="A try reached its last action, and may have done it.")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_file_deliveries")]

    def __str__(self) -> str:
        return f"the store {self.store}" if self.store else self.recipient


class WrittenPath(models.Model):
    """What Tierflow wrote at a path of a store. It outlasts the runs, so that a later one may replace the file."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+", db_index=False)
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    environment = models.CharField(max_length=4, choices=Environment)
    path_hash = models.CharField(max_length=64, help_text="A path can be too long for an index.")
    contents = ArrayField(models.TextField(), default=list, help_text="`size:sha256` of each file that may be there.")
    file_number = models.BigIntegerField(default=0, help_text="The id of the latest RunFile that was delivered here.")
    run_number = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["connection", "path_hash", "workspace", "environment"], name="one_row_a_written_path"
            )
        ]
