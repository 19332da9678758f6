"""What exports and imports have seen of a workspace, so that an import can tell what others have changed since."""

from django.db import models

from workspaces.fields import DocumentField
from workspaces.models import User, Workspace


class Baseline(models.Model):
    """The state from which an export was made. The export names it in `based_on`."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="baselines", db_index=False)
    token = models.TextField()
    digests = DocumentField(help_text="The digest of each item.")
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "token"], name="one_baseline_a_token")]


class ImportedState(models.Model):
    """What one user's imports from one baseline have left. The row without a baseline has all of that user's."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="imported_states")
    baseline = models.ForeignKey(Baseline, models.CASCADE, null=True, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    items = DocumentField(default=dict, help_text="For each item, its digest and the time of the import.")
    saved_at = models.DateTimeField(auto_now=True)


class KnownEntry(models.Model):
    """An object's files as an export wrote them or an import read them, so that a later export may replace them."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="known_entries", db_index=False)
    digest = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "digest"], name="one_known_entry_a_digest")]
