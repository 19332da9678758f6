from django.db import models

from workspaces.fields import DocumentField
from workspaces.models.job import Job
from workspaces.models.user import User
from workspaces.models.workspace import Workspace
from workspaces.permissions import GuardedQuerySet


class StoredFile(models.Model):
    """A file's bytes, kept in chunks in PostgreSQL because workers and web servers share no disk."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    name = models.TextField()
    size = models.BigIntegerField()


class Chunk(models.Model):
    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="chunks", db_index=False)
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="one_chunk_a_number")]


class Upload(models.Model):
    """A named file that loadings read, in both environments."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="uploads", db_index=False)
    name = models.CharField(max_length=63)

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_upload_a_name")]

    def __str__(self) -> str:
        return self.name


class UploadVersion(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="versions")
    options = DocumentField(default=dict, help_text="How the file is to be read.")
    kept_options = DocumentField(default=dict, help_text="The options that the next version starts with.")
    columns = DocumentField(default=dict, help_text="Name to type, in order.")
    headers = DocumentField(default=dict, help_text="Name to position and header in the file.")
    notes = DocumentField(default=list, help_text="What was guessed or left out, or which version it restores.")
    rows = models.BigIntegerField()
    author = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "number"], name="one_upload_version_a_number")]


class Arrival(Job):
    """A file that someone sent from the browser, and the job that loads it or stores it as an upload."""

    function = "workspaces.sources.arrivals.process_arrival"
    lock_class = 6

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    file = models.OneToOneField(StoredFile, models.SET_NULL, null=True, related_name="arrival")
    file_name = models.TextField()
    environment = models.CharField(max_length=4, blank=True, help_text="Empty when the file is to be an upload.")
    choices = DocumentField(default=dict, help_text="The form as it was last sent.")
    created_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "workspace"
    objects = GuardedQuerySet.as_manager()

    def __str__(self) -> str:
        return self.file_name
