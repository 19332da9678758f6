"""Who is told when a scheduled run fails."""

from django.db import models

from tasks.models.definition import Dtp
from workspaces.fields import DocumentField
from workspaces.models import User, Workspace
from workspaces.utilities.secrets import register_encrypted


class Subscription(models.Model):
    dtp = models.ForeignKey(Dtp, models.CASCADE, related_name="subscriptions", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="subscriptions")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dtp", "user"], name="one_subscription_a_person")]


class Webhook(models.Model):
    name = models.CharField(max_length=64, unique=True)
    url = models.TextField(help_text="Encrypted, as it usually holds a token.")
    host = models.TextField(help_text="All of the URL that is ever shown.")
    workspaces = models.ManyToManyField(Workspace, related_name="webhooks", help_text="Where it may be used.")
    dtps = models.ManyToManyField(Dtp, related_name="webhooks")

    def __str__(self) -> str:
        return self.name


register_encrypted(Webhook, "url")


class Delivery(models.Model):
    """The outbox: one notice for one webhook."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    payload = DocumentField()
    created_at = models.DateTimeField(db_default=models.functions.Now())
    due_at = models.DateTimeField(null=True, db_default=models.functions.Now(), help_text="None: sent, or given up.")
    attempts = models.PositiveIntegerField(default=0)
    fault = models.TextField(blank=True, help_text="Of the latest attempt.")

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="due_deliveries")]
