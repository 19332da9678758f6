from django.db import models

from workspaces.models.user import User


class Notification(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="notifications", db_index=False)
    text = models.TextField()
    url = models.TextField(blank=True, help_text="A path in the application.")
    at = models.DateTimeField(auto_now_add=True)
    is_read = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["user", "-id"], name="notifications_of_user"),
            models.Index(fields=["user"], condition=models.Q(is_read=False), name="unread_notifications"),
        ]
