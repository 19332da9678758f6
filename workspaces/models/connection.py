from django.db import models

from workspaces.models.workspace import Workspace
from workspaces.utilities.secrets import register_encrypted


class Connection(models.Model):
    """An external PostgreSQL database that loadings may query."""

    class Encryption(models.TextChoices):
        PREFER = "prefer", "If the server offers it"
        REQUIRE = "require", "Required"
        VERIFY = "verify-full", "Required, with a verified certificate"

    name = models.SlugField(max_length=63, unique=True)
    host = models.CharField(max_length=255)
    port = models.PositiveIntegerField(default=5432)
    database = models.CharField(max_length=63)
    user = models.CharField(max_length=63)
    password = models.TextField(blank=True, help_text="Encrypted.")
    sslmode = models.CharField("encryption", max_length=16, choices=Encryption, default=Encryption.REQUIRE)
    ca_certificate = models.TextField("CA certificate", max_length=1_000_000, blank=True, default="")
    workspaces = models.ManyToManyField(Workspace, related_name="connections", blank=True)
    revision = models.PositiveIntegerField(default=1)

    def __str__(self) -> str:
        return self.name

    @property
    def address(self) -> str:
        return f"{self.user}@{self.host}:{self.port}/{self.database}"


register_encrypted(Connection, "password")
