from django.db import models

from workspaces.fields import DocumentField
from workspaces.models.workspace import Workspace
from workspaces.utilities.secrets import register_encrypted


class Connection(models.Model):
    """Something outside Tierflow that chosen workspaces may use. Its connector knows what the settings mean."""

    class Kind(models.TextChoices):
        DATABASE = "database", "a database"
        STORE = "store", "a store"
        SPARK = "spark", "a Spark cluster"

    class Encryption(models.TextChoices):
        PREFER = "prefer", "If the server offers it"
        REQUIRE = "require", "Required"
        VERIFY = "verify-full", "Required, with a verified certificate"

    name = models.SlugField(max_length=63, unique=True)
    first_name = models.TextField(
        blank=True, default="", help_text="If renamed: the name that seen files are known by."
    )
    kind = models.CharField(max_length=8, choices=Kind, default=Kind.DATABASE)
    scheme = models.CharField(max_length=63, default="postgresql")
    host = models.CharField(max_length=255, blank=True)
    port = models.PositiveIntegerField(default=5432, null=True, blank=True)
    database = models.TextField(blank=True)
    user = models.TextField(blank=True)
    password = models.TextField(blank=True, help_text="Encrypted.")
    sslmode = models.CharField("encryption", max_length=16, choices=Encryption, default=Encryption.REQUIRE, blank=True)
    ca_certificate = models.TextField("CA certificate", max_length=1_000_000, blank=True, default="")
    options = DocumentField(default=dict, blank=True, help_text="The further settings of its type, as texts.")
    workspaces = models.ManyToManyField(Workspace, related_name="connections", blank=True)
    revision = models.PositiveIntegerField(default=1)

    def __str__(self) -> str:
        return self.name


register_encrypted(Connection, "password")
