"""A run's scheduled time and business date, which are fixed when the run is created."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from workspaces.errors import Refusal
from workspaces.utilities.working_days import MONDAY_TO_FRIDAY, WorkingDays


def skip_clock_gap(moment: datetime) -> datetime:
    """Return the moment, moved forward by the length of the gap if daylight saving skips it."""
    return moment.astimezone(UTC).astimezone(moment.tzinfo)


@dataclass(frozen=True)
class RunTimes:
    """A run's times, in the workspace's zone. `business` is the start of the day before `scheduled`."""

    scheduled: datetime
    business: datetime
    calendar: WorkingDays = MONDAY_TO_FRIDAY

    @classmethod
    def at(cls, moment: datetime, zone: str | tzinfo) -> "RunTimes":
        """Return the times of a run that is scheduled at `moment`.

        A naive moment is wall time in the zone. If that time occurs twice, the first is used.
        """
        _check_year(moment)
        zone = ZoneInfo(zone) if isinstance(zone, str) else zone
        scheduled = moment.astimezone(zone) if moment.tzinfo else skip_clock_gap(moment.replace(tzinfo=zone))
        return cls(scheduled, _start_of(scheduled.date() - timedelta(days=1), zone))

    @classmethod
    def for_business_date(cls, day: date, zone: str | tzinfo) -> "RunTimes":
        """Return the times of a run for a business date. It is scheduled at the start of the next day."""
        _check_year(day)
        zone = ZoneInfo(zone) if isinstance(zone, str) else zone
        return cls(_start_of(day + timedelta(days=1), zone), _start_of(day, zone))

    def on(self, calendar: WorkingDays) -> "RunTimes":
        """Return the same times with the calendar in which date expressions count working days."""
        return replace(self, calendar=calendar)

    @property
    def bizdate(self) -> str:
        """Return the business date as yyyyMMdd."""
        return self.business.date().isoformat().replace("-", "")


def _start_of(day: date, zone: tzinfo) -> datetime:
    return skip_clock_gap(datetime.combine(day, time(), zone))


def _check_year(day: date) -> None:
    # The neighbouring days must exist too.
    if not date.min.year < day.year < date.max.year:
        raise Refusal(f"A run cannot be dated in the year {day.year}. Choose a year from 2 to 9998.")
