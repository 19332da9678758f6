from django.contrib.postgres.fields import ArrayField
from django.db import models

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
