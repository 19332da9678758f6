from django.db import models

from workspaces.models import User


class IdempotencyKey(models.Model):
    """What a request to the API has started, so that repeating it starts nothing."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64, help_text="SHA-256 of the request's path and body.")
    made = models.BigIntegerField(null=True, help_text="The id of the run or the backfill.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_request_a_key")]
