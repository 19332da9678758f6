from django.conf import settings
from django.db import models


class GlobalVariable(models.Model):
    class Kind(models.TextChoices):
        TEXT = "text", "Text"
        DATE = "date", "Date expression"
        SECRET = "secret", "Secret"

    name = models.CharField(max_length=32, unique=True)
    group = models.CharField(max_length=64, blank=True)
    description = models.TextField(blank=True)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="owned_globals")
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.TEXT)
    controlled = models.BooleanField(default=False)
    revision = models.PositiveIntegerField(default=1)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(kind="secret") | models.Q(controlled=True), name="a_secret_is_controlled"
            )
        ]

    def __str__(self) -> str:
        return self.name


class GlobalValue(models.Model):
    """One entry in a global's history. The newest is current; a run reads the one from when it was created."""

    variable = models.ForeignKey(GlobalVariable, models.CASCADE, related_name="history")
    value = models.TextField(blank=True, help_text="Encrypted where the variable is a secret.")
    dev_value = models.TextField(null=True)
    set_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    set_at = models.DateTimeField(db_default=models.functions.Now())
