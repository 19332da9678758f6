"""Keeping a trigger's progress when its subject gets a new name."""

from tasks.models import Trigger
from workspaces.models import Workspace


def follow_dataset(workspace: Workspace, old: str, new: str) -> None:
    """Call this when the dataset that production reads has been renamed."""
    subject = f"{workspace.code}.{old}"
    for trigger in Trigger.objects.filter(kind=Trigger.Kind.DATASET, subject=subject, dtp__workspace=workspace):
        trigger.subject = f"{workspace.code}.{new}"
        trigger.document["dataset"] = trigger.document["dataset"].removesuffix(old) + new
        trigger.save(update_fields=["subject", "document"])
