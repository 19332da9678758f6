"""Working days: a country's weekends and holidays, and a workspace's own closed and open days."""

from calendar import monthrange
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from workspaces.errors import Refusal

if TYPE_CHECKING:
    from holidays import HolidayBase

WEEKEND = "Weekend"
SATURDAY = 5


class UnknownYear(Refusal):
    """A year for which the country's holidays are not known."""


@dataclass(frozen=True)
class WorkingDays:
    country: str = ""
    """Without a country, Monday to Friday are working days."""
    subdivision: str = ""
    closed: frozenset[date] = frozenset()
    open: frozenset[date] = frozenset()

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> "WorkingDays":
        own_days = (frozenset(map(date.fromisoformat, document.get(key, ()))) for key in ("closed", "open"))
        return cls(document.get("country", ""), document.get("subdivision", ""), *own_days)

    def __contains__(self, day: date) -> bool:
        return not self.reason_off(day)

    def reason_off(self, day: date) -> str:
        """Return why nobody works on this day, or "" for a working day."""
        if day in self.open:
            return ""
        if day in self.closed:
            return "Closed"
        if self.country:
            return days_off(self.country, self.subdivision, day.year).get(day, "")
        return WEEKEND if day.weekday() >= SATURDAY else ""

    def add(self, day: date, count: int) -> date:
        """Return the `count`th working day after the day, or before it if `count` is negative."""
        step = timedelta(days=1 if count > 0 else -1)
        for _ in range(abs(count)):
            day += step
            while day not in self:
                day += step
        return day

    def nth(self, year: int, month: int, number: int) -> date | None:
        """Return the month's nth working day, where -1 is the last. A month that has fewer gives its nearest one."""
        days = [day for day in days_of_month(year, month) if day in self]
        counted = (days if number > 0 else days[::-1])[: abs(number)]
        return counted[-1] if counted else None


MONDAY_TO_FRIDAY = WorkingDays()


def days_of_month(year: int, month: int) -> Iterator[date]:
    return (date(year, month, number + 1) for number in range(monthrange(year, month)[1]))


@lru_cache(maxsize=512)
def days_off(country: str, subdivision: str, year: int) -> dict[date, str]:
    known = holidays_of(country, subdivision)
    if not known.start_year <= year <= known.end_year:
        raise UnknownYear(
            f"The holidays of {country} are known from {known.start_year} to {known.end_year}, so the working days "
            f"of {year} are not. Use a calendar without a country, and list its closed days."
        )
    days = (day for month in range(1, 13) for day in days_of_month(year, month))
    # Looking a day up fills its year, including the weekend days on which some countries work.
    names = {day: known.get(day, WEEKEND) for day in days}
    return {day: name for day, name in names.items() if not known.is_working_day(day)}


def holidays_of(country: str, subdivision: str = "") -> "HolidayBase":
    # Most commands need no holidays.
    from holidays import country_holidays

    return country_holidays(country, subdivision or None, language="en_US")


def countries() -> dict[str, str]:
    """Return the name of each country by its code, in the order of the names."""
    from holidays.registry import COUNTRIES

    return {entry[1]: name.replace("_", " ").title() for name, entry in sorted(COUNTRIES.items())}


def subdivisions(country: str) -> dict[str, str]:
    known = holidays_of(country)
    names = {code: max(aliases, key=len, default=code) for code, aliases in known.get_subdivision_aliases().items()}
    return dict(sorted(names.items(), key=lambda item: item[1]))
