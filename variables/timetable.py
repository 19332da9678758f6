"""A schedule's slots: those of a cron expression, on the days that the workspace's calendar allows."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile
from typing import Any
from zoneinfo import ZoneInfo

from variables.cron import days_from, describe_cron, slots_on
from variables.dates import RunTimes
from workspaces.utilities.working_days import MONDAY_TO_FRIDAY, UnknownYear, WorkingDays

LONGEST_GAP = timedelta(days=41 * 365)
"""The search for the next slot ends here. A 29 February that is a given weekday comes within 40 years."""


def cron_of(schedule: Mapping[str, Any]) -> str:
    """Return the cron expression of a ScheduleSpec's document, which may have only a time of day."""
    if "cron" in schedule:
        return str(schedule["cron"])
    hour, minute = map(int, schedule["at"].split(":"))
    return f"{minute} {hour} * * *"


@dataclass(frozen=True)
class Timetable:
    cron: str
    zone: str
    calendar: WorkingDays = MONDAY_TO_FRIDAY
    only_working_days: bool = False
    working_day: int | None = None
    """The one working day of each month that has slots. -1 is the last."""

    @classmethod
    def of(cls, schedule: Mapping[str, Any], zone: str, calendar: WorkingDays = MONDAY_TO_FRIDAY) -> "Timetable":
        return cls(cron_of(schedule), zone, calendar, schedule.get("working_days", False), schedule.get("working_day"))

    def __post_init__(self) -> None:
        # A calendar that decides nothing must not make two timetables differ.
        if not (self.only_working_days or self.working_day):
            object.__setattr__(self, "calendar", MONDAY_TO_FRIDAY)

    def __str__(self) -> str:
        words = describe_cron(self.cron)
        if self.working_day:
            return f"{words.removesuffix(' every day')} on the {position(self.working_day)} working day of each month"
        if self.only_working_days and words.endswith(" every day"):
            return f"{words.removesuffix(' day')} working day"
        return words + ", on working days only" * self.only_working_days

    def days(self, first: date, last: date = date.max) -> Iterator[date]:
        """Yield the days from `first` to `last` that have slots."""
        found = first
        for day in days_from(self.cron, first):
            if day > last or day - found > LONGEST_GAP:
                return
            if self.allows(day):
                yield (found := day)

    def allows(self, day: date) -> bool:
        if self.working_day:
            return day in self.calendar and day == self.calendar.nth(day.year, day.month, self.working_day)
        return not self.only_working_days or day in self.calendar

    def slots_after(self, moment: datetime, last_day: date = date.max) -> Iterator[datetime]:
        """Yield the slots after `moment` in order.

        They are in UTC, because Python compares two times of the same zone by their wall clocks.
        """
        moment = moment.astimezone(UTC)
        # A skipped time can move into the next day.
        for day in self.days(moment.astimezone(ZoneInfo(self.zone)).date() - timedelta(days=1), last_day):
            for slot in slots_on(self.cron, self.zone, day, after=moment):
                yield (moment := slot)

    def upcoming(self, moment: datetime) -> Iterator[datetime]:
        """Yield the slots after `moment`, as far as holidays are known."""
        with suppress(UnknownYear):
            yield from self.slots_after(moment)

    def next_slot(self, moment: datetime) -> datetime | None:
        return next(self.upcoming(moment), None)

    def slots_of_date(self, first: date, last: date | None = None) -> Iterator[datetime]:
        """Yield the slots of the business date `first`, or of all business dates from `first` to `last`."""
        start = RunTimes.for_business_date(first, self.zone).scheduled.astimezone(UTC) - timedelta(seconds=1)
        slots = self.slots_after(start, (last or first) + timedelta(days=1))
        return takewhile(lambda slot: RunTimes.at(slot, self.zone).business.date() <= (last or first), slots)


def position(number: int) -> str:
    """Return a position in words: 3rd, last, or 2nd last."""
    count = abs(number)
    ordinal = f"{count}{'th' if 11 <= count <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(count % 10, 'th')}"
    return ordinal if number > 0 else "last" if number == -1 else f"{ordinal} last"
