"""Calculates slots: the moments that a cron expression names in a time zone.

An expression that names every hour follows elapsed time, so its interval stays the same when the clocks change.
Any other follows the wall clock: a repeated time counts only the first time, and a skipped time moves forward by the
length of the gap.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import product
from zoneinfo import ZoneInfo

from cronsim import CronSim

ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def days_from(cron: str, first: date) -> Iterator[date]:
    """Yield the days that the expression names, from `first` on."""
    start = datetime.combine(first, time()) - timedelta(seconds=1)
    return (midnight.date() for midnight in CronSim(" ".join(["0", "0", *cron.split()[2:]]), start))


def slots_on(cron: str, zone: str, day: date, after: datetime) -> tuple[datetime, ...]:
    """Return the day's slots that come after a moment, in UTC."""
    slots = times_on(" ".join(cron.split()[:2]), zone, day)
    return slots[bisect_right(slots, after) :]


@lru_cache(maxsize=1024)
def times_on(minutes_and_hours: str, zone: str, day: date) -> tuple[datetime, ...]:
    fields = CronSim(f"{minutes_and_hours} * * *", ANY_TIME)
    slots = set()
    for hour, minute in product(fields.hours, fields.minutes):
        wall = datetime.combine(day, time(hour, minute), ZoneInfo(zone))
        slots.add(first := wall.astimezone(UTC))
        if len(fields.hours) == 24:
            slots.add(max(first, wall.replace(fold=1).astimezone(UTC)))
    return tuple(sorted(slots))


def describe_cron(cron: str) -> str:
    return CronSim(cron, ANY_TIME).explain()
