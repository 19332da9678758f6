"""The triggers that production follows, and the events that they have noticed."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from tasks.models.definition import Dtp
from tasks.models.run import Run
from workspaces.fields import DocumentField


class Trigger(models.Model):
    """How far one trigger has read its subject. Rows follow the definition that production runs."""

    class Kind(models.TextChoices):
        DATASET = "dataset"
        UPLOAD = "upload"
        DTP = "dtp"
        FILES = "files"

    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="triggers")
    kind = models.CharField(max_length=7, choices=Kind)
    subject = models.TextField(help_text="The dataset as workspace.code, the upload, the DTP or the store.")
    document = DocumentField(help_text="A TriggerSpec.")
    seen = DocumentField(default=dict, help_text="The last version that made an event, by typology.")
    polled_at = models.DateTimeField(null=True, help_text="When the latest listing of the store began.")
    arrived = DocumentField(default=list, help_text="What that found: for each pattern, its text and its new files.")
    problem = models.TextField(blank=True, help_text="Why its subject cannot be read.")
    failing_since = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["kind", "subject"], name="triggers_by_subject")]


class SeenFile(models.Model):
    """A file that has been part of an event. It outlives the trigger, so an edit of the patterns repeats nothing."""

    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="+", db_index=False)
    digest = models.UUIDField(help_text="Of the store, the path and the state of the file.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dtp", "digest"], name="one_seen_file")]


class Event(models.Model):
    # A run that ends adds events under the queue's lock, where it must not wait for a DTP that is being deleted.
    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="events", db_constraint=False)
    text = models.TextField()
    changes = models.PositiveIntegerField(default=1, help_text="Changes that are noticed together share a row.")
    noticed_at = models.DateTimeField(default=timezone.now)
    scheduled_at = models.DateTimeField(default=timezone.now, help_text="For a DTP's success, that of its run.")
    parameters = DocumentField(default=dict, help_text="For a DTP's success, those that its run was given.")
    causes = ArrayField(models.BigIntegerField(), default=list, help_text="The DTPs whose runs led to it.")

    is_pending = models.BooleanField(default=True)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="events")
    dropped = models.TextField(blank=True, help_text="Why it has no run.")

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["dtp"], condition=models.Q(is_pending=True), name="pending_events")]
