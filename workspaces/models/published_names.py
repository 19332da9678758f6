from django.db import models

from workspaces.fields import DocumentField
from workspaces.models.dataset import Dataset


class PublishedNames(models.Model):
    """Ties a renamed dataset in development to its rows in production, which keep their names until a publish."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="+")
    published = models.OneToOneField(Dataset, models.CASCADE, related_name="+")
    columns = DocumentField(default=dict, help_text="Production's name to development's, where they differ.")
    former_codes = DocumentField(default=dict, help_text="Each earlier code in production, with when it was given up.")
