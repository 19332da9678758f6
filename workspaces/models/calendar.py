from functools import lru_cache

from django.db import models

from workspaces.fields import DocumentField
from workspaces.utilities.working_days import MONDAY_TO_FRIDAY, WorkingDays


class Calendar(models.Model):
    """A workspace's working days as they were saved once. It never changes, so a run keeps the one it started with."""

    document = DocumentField(help_text="A CalendarSpec.")


class WithCalendar(models.Model):
    calendar = models.ForeignKey(
        Calendar, models.PROTECT, null=True, related_name="+", db_index=False, help_text="None: Monday to Friday."
    )

    class Meta:
        abstract = True

    @property
    def working_days(self) -> WorkingDays:
        return _working_days(self.calendar_id) if self.calendar_id else MONDAY_TO_FRIDAY


@lru_cache(maxsize=256)
def _working_days(calendar_id: int) -> WorkingDays:
    return WorkingDays.of(Calendar.objects.get(pk=calendar_id).document)
