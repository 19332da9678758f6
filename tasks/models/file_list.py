from django.db import models

from tasks.models.run import Run
from workspaces.fields import DocumentField
from workspaces.models import Dataset


class FileList(models.Model):
    """The files of a file dataset that a run reads. Each resume lists them again."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="file_lists", db_index=False)
    resumes = models.PositiveIntegerField()
    dataset = models.ForeignKey(Dataset, models.SET_NULL, null=True, related_name="+")
    version = models.CharField(max_length=64)
    files = DocumentField(help_text="The path, size, time and mark of each.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "dataset", "resumes"], name="one_file_list_a_run")]
