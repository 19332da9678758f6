from datetime import datetime, timedelta

from django.db import models

from workspaces.fields import DocumentField
from workspaces.models.job import Job
from workspaces.models.upload import StoredFile
from workspaces.models.user import User
from workspaces.models.workspace import Workspace
from workspaces.permissions import GuardedQuerySet
from workspaces.utilities.quotas import Quota


class Export(Job):
    """An export that runs in the background, and then its file. Only the person who asked for it can see it."""

    KEPT_FOR = timedelta(days=1)

    function = "workspaces.exports.background.write_export"
    lock_class = 15

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    environment = models.CharField(max_length=4)
    file_name = models.TextField()
    file = models.OneToOneField(StoredFile, models.SET_NULL, null=True, related_name="export")
    tables = DocumentField(default=list, help_text="The tables that the query read, to check again at each download.")
    created_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return self.file_name

    @property
    def status(self) -> str:
        """Return the state in the words that runs use. An export is never started again, so a review is a failure."""
        return {"queued": "queued", "done": "succeeded", "review": "failed"}.get(self.state, "running")

    @property
    def expires_at(self) -> datetime:
        return self.created_at + self.KEPT_FOR

    def quotas(self) -> list[Quota]:
        # Exports leave half of the service's threads to loads.
        return [Quota(f"exports of {self.workspace_id}", 2), Quota("exports", 8)]
