from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from workspaces.models.workspace import Workspace


class Turn(models.Model):
    """A place in the queue for resources, held by a run, a load or a change. Ids give the order of arrival."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+", db_index=False)
    purpose = models.TextField(help_text="Such as 'run 12 of daily', for those who wait.")
    run_id = models.BigIntegerField(
        null=True, unique=True, help_text="Otherwise a connection's advisory lock holds it."
    )
    labels = ArrayField(models.TextField())
    conflicting_labels = ArrayField(models.TextField())
    granted = models.BooleanField(default=False)
    waits_for = models.BigIntegerField(null=True, help_text="The last turn in its way, when it was last judged.")
    twin_key = models.TextField(null=True, help_text="The same for scheduled runs that use the same resources.")
    is_reservation = models.BooleanField(db_default=False, help_text="No run with its twin key has been planned yet.")

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "id"], name="turns_of_workspace"),
            models.Index(fields=["waits_for"], condition=Q(waits_for__isnull=False), name="turns_behind"),
            models.Index(fields=["id"], condition=Q(granted=False, waits_for=None), name="turns_to_check"),
            models.Index(fields=["twin_key", "id"], condition=Q(twin_key__isnull=False), name="twin_turns"),
        ]
