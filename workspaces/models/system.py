from django.contrib.postgres.fields import ArrayField
from django.db import models


def english_only() -> list[str]:
    return ["en"]


class SystemSettings(models.Model):
    """The settings that a system administrator changes in the browser. The table has one row."""

    languages = ArrayField(models.CharField(max_length=16), default=english_only, help_text="The first is the default.")
    mail_domains = ArrayField(models.TextField(), default=list, help_text="Files may be mailed to them.")
    analyser_version = models.TextField(default="", help_text="Of the code that made the stored analyses of SQL.")

    @classmethod
    def current(cls) -> "SystemSettings":
        return cls.objects.first() or cls(pk=1)
