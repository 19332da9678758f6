"""A run's progress. Workers write these tables most, so they have as few indexes as possible."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from tasks.models.run import Run
from workspaces.fields import DocumentField
from workspaces.permissions import GuardedQuerySet


class Step(models.Model):
    """One attempt at a node of the plan. Steps form a tree under the run's root step."""

    class Kind(models.TextChoices):
        ROOT = "root"
        ACTIVITY = "activity"
        CALL = "call"
        LOOP = "loop"
        GATE = "gate", "Gate between two levels"

    class State(models.TextChoices):
        WAITING = "waiting", "Waits for other steps"
        READY = "ready", "Waits for a worker"
        RUNNING = "running"
        OPEN = "open", "Waits for its children"
        SUCCEEDED = "succeeded"
        SKIPPED = "skipped"
        FAILED = "failed"
        CANCELLED = "cancelled"
        NOT_RUN = "not_run"

    DONE = (State.SUCCEEDED, State.SKIPPED)
    UNFINISHED = (State.WAITING, State.READY, State.RUNNING, State.OPEN)

    run = models.ForeignKey(Run, models.CASCADE, related_name="steps", db_index=False, db_constraint=False)
    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="children", db_index=False, db_constraint=False
    )
    pass_number = models.IntegerField(db_default=0, help_text="Of the parent, where that is a loop.")
    position = models.IntegerField(db_default=0, help_text="In its block of the plan.")
    kind = models.TextField(choices=Kind)
    dtp = models.TextField()
    code = models.TextField()
    level = models.IntegerField(db_default=0)
    distributed = models.BooleanField(db_default=False)

    state = models.TextField(choices=State)
    predecessors_left = models.IntegerField(db_default=0, help_text="How many steps it still waits for.")
    open_children = models.IntegerField(db_default=0)
    passes = models.IntegerField(db_default=0, help_text="How many times its block was laid out. A call's is once.")
    reopened = models.BooleanField(db_default=False, help_text="Resumed: its children are to be laid out again.")
    variables = DocumentField(null=True, help_text="What a root or a call starts its DTP with.")

    attempt = models.IntegerField(db_default=1)
    failures = models.IntegerField(db_default=0, help_text="Earlier attempts that used up a retry.")
    losses = models.IntegerField(db_default=0, help_text="Claims in a row that ended with their worker or connection.")
    superseded = models.BooleanField(db_default=False, help_text="A later attempt took its place.")
    lease_id = models.BigIntegerField(null=True)
    token = models.UUIDField(null=True, help_text="Names this claim, and its receipt.")

    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    record = DocumentField(null=True)  # see tasks/transaction/record.py
    reused_run = models.BigIntegerField(null=True, help_text="The run whose result it kept instead of running.")
    error = models.TextField(db_default="")
    globals_used = ArrayField(
        models.TextField(), db_default=[], help_text="Directly, or through values derived from them."
    )

    workspace_path = "run__workspace"
    dtp_path = "run__dtp"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["run", "code", "id"], name="steps_by_code"),
            models.Index(fields=["parent", "pass_number", "position"], name="steps_by_place"),
            models.Index(fields=["run", "distributed", "id"], condition=Q(state="ready"), name="ready_steps"),
            models.Index(fields=["lease_id"], condition=Q(state="running"), name="running_steps"),
            models.Index(fields=["reused_run"], condition=Q(reused_run__isnull=False), name="reused_steps"),
        ]

    def __str__(self) -> str:
        return self.code


class LogChunk(models.Model):
    step = models.ForeignKey(Step, models.CASCADE, related_name="log_chunks", db_constraint=False)
    text = models.TextField()


class LoopRow(models.Model):
    """The variables of one pass of a for_each loop."""

    step = models.ForeignKey(Step, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    pass_number = models.IntegerField()
    values = DocumentField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["step", "pass_number"], name="one_row_for_each_pass")]


class Assignment(models.Model):
    """A variable that Set Variables put into a DTP's scope. The latest one counts."""

    holder = models.ForeignKey(Step, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    set_by = models.ForeignKey(Step, models.CASCADE, related_name="+", db_constraint=False)
    name = models.TextField()
    value = models.TextField()
    origin = models.TextField()
    globals_used = ArrayField(models.TextField(), default=list)

    class Meta:
        indexes = [models.Index(fields=["holder", "name", "id"], name="latest_assignment")]
