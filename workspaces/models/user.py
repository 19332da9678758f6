from django.contrib.auth.models import AbstractUser
from django.db import models

# Parentheses are not allowed in a user name, so nobody can register this one.
SYSTEM_NAME = "(system)"


class User(AbstractUser):
    """A user account. `is_superuser` marks a system administrator."""

    language = models.CharField(max_length=16, blank=True, help_text="The language in which descriptions are shown.")
    link_serial = models.PositiveIntegerField(default=0, help_text="Raising it voids the password links so far.")
    successor = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="+", help_text="Who took over after deactivation."
    )

    @property
    def responsible(self) -> "User":
        """The user whose permissions apply to the work that this user saved."""
        return self.successor or self

    @classmethod
    def system(cls) -> "User":
        """Return the system administrator that commands and schedules act as. It cannot sign in."""
        return cls.objects.get_or_create(username=SYSTEM_NAME, defaults={"is_superuser": True, "password": "!"})[0]

    @classmethod
    def people(cls) -> models.QuerySet["User"]:
        return cls.objects.exclude(username=SYSTEM_NAME)
