from django.db import models

from tasks.models.definition import Dtp
from workspaces.fields import DocumentField
from workspaces.models import User
from workspaces.permissions import GuardedQuerySet

TOUCHED = "Activity code to its document, or to null where it did not exist. The DTP's own stands under ''."


class Change(models.Model):
    """One entry in a DTP's history. It contains only the documents that changed."""

    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="changes", db_index=False)
    number = models.PositiveIntegerField()
    summary = models.TextField()
    before = DocumentField(help_text=TOUCHED)
    after = DocumentField(help_text=TOUCHED)
    renames = DocumentField(default=dict, help_text="An activity's old code to its new one.")
    output_renames = DocumentField(
        default=dict, help_text="By an activity's old code: old names of outputs to new ones."
    )
    loop_renames = DocumentField(default=dict, help_text="A loop's old code to its new one.")
    saved_by = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    saved_at = models.DateTimeField(auto_now_add=True)

    workspace_path = "dtp__workspace"
    dtp_path = "dtp"
    objects = GuardedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dtp", "number"], name="one_change_a_number")]

    def __str__(self) -> str:
        return str(self.number)
