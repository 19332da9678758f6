from typing import ClassVar

from django.db import models

from workspaces.fields import DocumentField
from workspaces.utilities.quotas import Quota


class Job(models.Model):
    """Long work that a page starts and the jobs service does. See workspaces/jobs.py."""

    class State(models.TextChoices):
        REVIEW = "review"
        """The job waits for its owner: it has not been started, or it has failed or was cancelled."""
        QUEUED = "queued"
        WORKING = "working"
        STOPPING = "stopping"
        DONE = "done"

    RUNNING = (State.WORKING, State.STOPPING)

    function: ClassVar[str]
    """The dotted path of the function that does the work. It takes the job and a Progress, and returns a report."""
    lock_class: ClassVar[int]
    """The first key of the advisory lock that a running job holds. Each subclass needs its own."""

    workspace_id: int

    state = models.CharField(max_length=8, choices=State, default=State.REVIEW)
    percent = models.PositiveSmallIntegerField(default=0)
    message = models.TextField(blank=True, help_text="What it does or waits for, or how it ended.")
    arguments = DocumentField(default=dict, help_text="What the job was asked to do when it was last started.")

    class Meta:
        abstract = True

    @property
    def is_busy(self) -> bool:
        return self.state in (self.State.QUEUED, *self.RUNNING)

    def quotas(self) -> list[Quota]:
        """Return the limits that the job runs within, so that one workspace cannot take all of the service."""
        return [Quota(f"jobs of {self.workspace_id}", 4)]
