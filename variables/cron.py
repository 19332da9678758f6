"""Calculates slots: the moments that a cron expression names in a time zone.

An expression that names every hour follows elapsed time, so its interval stays the same when the clocks change.
Any other follows the wall clock: a repeated time counts only the first time, and a skipped time moves forward by the
length of the gap.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import product, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from variables.dates import RunTimes

ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def slots_after(cron: str, zone: str, moment: datetime) -> Iterator[datetime]:
    """Yield the slots after `moment` in order.

    They are in UTC, because Python compares two times of the same zone by their wall clocks.
    """
    minutes, hours, *days = cron.split()
    moment = moment.astimezone(UTC)
    # A skipped time can move into the next day.
    start = datetime.combine(moment.astimezone(ZoneInfo(zone)).date() - timedelta(days=2), time())
    for midnight in CronSim(" ".join(["0", "0", *days]), start):
        slots = slots_on(minutes, hours, zone, midnight.date())
        for slot in slots[bisect_right(slots, moment) :]:
            yield slot
            moment = slot


def slots_of_date(cron: str, zone: str, first: date, last: date | None = None) -> Iterator[datetime]:
    """Yield the slots of the business date `first`, or of all business dates from `first` to `last`."""
    start = RunTimes.for_business_date(first, zone).scheduled.astimezone(UTC) - timedelta(seconds=1)
    slots = slots_after(cron, zone, start)
    return takewhile(lambda slot: RunTimes.at(slot, zone).business.date() <= (last or first), slots)


@lru_cache(maxsize=1024)
def slots_on(minutes: str, hours: str, zone: str, day: date) -> tuple[datetime, ...]:
    fields = CronSim(f"{minutes} {hours} * * *", ANY_TIME)
    slots = set()
    for hour, minute in product(fields.hours, fields.minutes):
        wall = datetime.combine(day, time(hour, minute), ZoneInfo(zone))
        slots.add(first := wall.astimezone(UTC))
        if len(fields.hours) == 24:
            slots.add(max(first, wall.replace(fold=1).astimezone(UTC)))
    return tuple(sorted(slots))


def describe_cron(cron: str) -> str:
    return CronSim(cron, ANY_TIME).explain()
