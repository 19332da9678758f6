from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from workspaces.models.dataset import Dataset
from workspaces.models.workspace import Workspace


class Stewardship(models.Model):
    """The object on which a dataset's stewards hold their permission. Its code applies to both environments."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="stewardships", db_index=False)
    dataset = models.CharField(max_length=63)

    class Meta:
        default_permissions = ()
        permissions = [("write_stewardship", "Can load and edit the dataset's rows")]
        constraints = [models.UniqueConstraint(fields=["workspace", "dataset"], name="one_stewardship_a_dataset")]


class StewardshipUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Stewardship, models.CASCADE, related_name="user_permissions")


class StewardshipGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Stewardship, models.CASCADE, related_name="group_permissions")


@receiver(post_delete, sender=Dataset)
def end_stewardship(instance: Dataset, **_: Any) -> None:
    """Remove the stewards with the last dataset of their code, so that a new dataset of that code has none."""
    if not Dataset.objects.filter(workspace=instance.workspace_id, code=instance.code).exists():
        Stewardship.objects.filter(workspace=instance.workspace_id, dataset=instance.code).delete()
