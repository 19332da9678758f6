from collections import Counter
from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest

from variables.cron import describe_cron
from variables.timetable import Timetable

ZONES = ["Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe"]


def year_of(cron, zone):
    start, end = (datetime(year, 1, 1, tzinfo=ZoneInfo(zone)) - timedelta(seconds=1) for year in (2026, 2027))
    return list(takewhile(lambda slot: slot < end, Timetable(cron, zone).slots_after(start)))


def on(day, cron, zone="Europe/Berlin"):
    local = (slot.astimezone(ZoneInfo(zone)) for slot in year_of(cron, zone))
    return [f"{slot:%H:%M%z}"[:8] for slot in local if slot.date() == date.fromisoformat(day)]


@pytest.mark.parametrize("zone", ZONES)
def test_every_quarter_of_an_hour_keeps_its_interval(zone):
    slots = year_of("*/15 * * * *", zone)
    assert len(slots) == 365 * 96
    assert {later - earlier for earlier, later in pairwise(slots)} == {timedelta(minutes=15)}


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("cron", ["30 2 * * *", "30 1 * * *", "0 0 * * *", "30 23 * * *"])
def test_a_daily_time_comes_once_a_day(cron, zone):
    days = Counter(slot.astimezone(ZoneInfo(zone)).date() for slot in year_of(cron, zone))
    assert (len(days), set(days.values())) == (365, {1})


def test_the_days_when_the_clocks_change():
    assert on("2026-03-29", "30 2 * * *") == ["03:30+02"]
    assert on("2026-10-25", "30 2 * * *") == ["02:30+02"]
    assert on("2026-03-29", "*/30 2 * * *") == ["03:00+02", "03:30+02"]
    assert on("2026-03-29", "0 2,3 * * *") == ["03:00+02"]
    assert [len(on(day, "0 */2 * * *")) for day in ("2026-03-29", "2026-10-25")] == [12, 12]
    assert [len(on(day, "0 * * * *")) for day in ("2026-03-29", "2026-10-25")] == [23, 25]


def test_continuing_from_inside_the_repeated_hour_repeats_nothing():
    second_time = datetime(2026, 10, 25, 2, 10, tzinfo=ZoneInfo("Europe/Berlin"), fold=1)
    assert next(Timetable("30 2 * * *", "Europe/Berlin").slots_after(second_time)) == datetime(
        2026, 10, 26, 1, 30, tzinfo=UTC
    )


def test_days_and_words():
    slots = islice(Timetable("0 4 L * *", "UTC").slots_after(datetime(2028, 1, 31, 4, tzinfo=UTC)), 2)
    assert [f"{slot:%m-%d}" for slot in slots] == ["02-29", "03-31"]
    assert describe_cron("30 2 * * *") == "At 02:30 every day"
