from django.db import models


class AuditEvent(models.Model):
    """One entry of the audit log. It stores names instead of references, so that it survives deletions."""

    at = models.DateTimeField(auto_now_add=True)
    actor = models.TextField()
    action = models.TextField(help_text="Such as run.launch or activity.save.")
    workspace = models.TextField(blank=True)
    subject = models.TextField(blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "-id"], name="audit_by_workspace"),
            models.Index(fields=["actor", "-id"], name="audit_by_actor"),
        ]
