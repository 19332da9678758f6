from django.db import models

from tasks.models.run import Run
from tasks.models.step import Step
from workspaces.fields import DocumentField
from workspaces.permissions import GuardedQuerySet


class FailedCheck(models.Model):
    """A check that found rows, with the first of them. It is kept outside the activity's transaction."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="failed_checks", db_constraint=False)
    step = models.ForeignKey(Step, models.CASCADE, related_name="+", db_constraint=False)
    place = models.TextField()
    message = models.TextField()
    severity = models.TextField()
    count = models.BigIntegerField(help_text="All the rows that it found.")
    kept = models.IntegerField(help_text="How many of them are in `rows`.")
    columns = DocumentField(help_text="The name and type of each column.")
    rows = DocumentField(help_text="Each value is PostgreSQL's text for it.")

    workspace_path = "run__workspace"
    dtp_path = "run__dtp"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return self.message
