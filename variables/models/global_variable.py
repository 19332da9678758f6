from django.conf import settings
from django.db import models
from django.utils import timezone

from workspaces.utilities.secrets import register_encrypted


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
        default_permissions = ()
        permissions = [("use_globalvariable", "Can use this global variable")]
        indexes = [models.Index(fields=["group", "name"], name="globals_by_group")]
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(kind="secret") | models.Q(controlled=True), name="a_secret_is_controlled"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_secret(self) -> bool:
        return self.kind == self.Kind.SECRET


class GlobalValue(models.Model):
    """One entry in a global's history. The newest is current; a run reads the one from when it was created."""

    variable = models.ForeignKey(GlobalVariable, models.CASCADE, related_name="history")
    kind = models.CharField(max_length=8, choices=GlobalVariable.Kind, default=GlobalVariable.Kind.TEXT)
    value = models.TextField(blank=True, help_text="Encrypted where the kind is secret, as is the development value.")
    dev_value = models.TextField(null=True)
    controlled = models.BooleanField(default=False, help_text="Turning control off releases the newest entry alone.")
    set_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    set_at = models.DateTimeField(db_default=models.functions.Now())

    def __str__(self) -> str:
        return f"of {self.variable}"

    @property
    def is_secret(self) -> bool:
        return self.kind == GlobalVariable.Kind.SECRET


register_encrypted(GlobalValue, "value", "dev_value", rows=models.Q(kind=GlobalVariable.Kind.SECRET))


class DeletedGlobal(models.Model):
    """A deleted global that was controlled. Run records still refer to it, and their values stay hidden."""

    name = models.CharField(max_length=32, db_index=True)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    deleted_at = models.DateTimeField(default=timezone.now)
