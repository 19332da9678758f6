"""Months for components/month.html, which shows working days and the days of a schedule."""

from calendar import Calendar
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from workspaces.utilities.working_days import WorkingDays


@dataclass(frozen=True)
class Day:
    date: date
    reason_off: str
    has_slot: bool


@dataclass(frozen=True)
class Month:
    first: date
    weeks: list[list[Day | None]]


def month_of(first: date, calendar: WorkingDays, slots: Collection[date] = ()) -> Month:
    weeks = Calendar().monthdayscalendar(first.year, first.month)
    dates = [[first.replace(day=number) if number else None for number in week] for week in weeks]
    return Month(
        first, [[Day(day, calendar.reason_off(day), day in slots) if day else None for day in week] for week in dates]
    )
