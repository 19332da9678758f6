from django.db import models
from django.db.models.functions import Now


class Lease(models.Model):
    """The lease of a worker process or scheduler. If it is not renewed in time, the sweep recovers its work."""

    class Role(models.TextChoices):
        DEFAULT = "default", "Worker"
        DISTRIBUTED = "distributed", "Distributed worker"
        RESERVE = "reserve", "Reserve worker"
        SCHEDULER = "scheduler", "Scheduler"

    role = models.TextField(choices=Role)
    host = models.TextField()
    pid = models.IntegerField()
    version = models.TextField()
    started_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField()
    backend_pid = models.IntegerField(null=True, help_text="Its connection to the datasets.")
    backend_login = models.TextField(blank=True)
