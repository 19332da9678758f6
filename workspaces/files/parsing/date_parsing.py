"""Parsing dates and times in the formats that people use."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import cache
from typing import NamedTuple

from workspaces.files.options import DATE_ORDERS

TIME = (
    r"(?:(?:T|,?\s+)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})0*)?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<zone>Z|UTC|GMT|(?P<sign>[-+])(?P<hours>0\d|1[0-5])(?::?(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?)?)?)?"
)
WORD = r"[^\W\d_]{3,12}"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
GAP = r"[-./,\s]{1,3}"
YEAR = r"(?P<year>\d{4}|\d\d)"
DATE_PATTERNS = [
    re.compile(date + TIME, re.IGNORECASE)
    for date in (
        rf"(?P<year>\d{{4}})[-/.年]\s?(?P<month>\d\d?|{WORD})[-/.月]\s?(?P<day>\d\d?)[.日]?",
        rf"(?P<first>\d\d?)(?P<mark>[-/.])\s?(?P<middle>\d\d?)(?P=mark)\s?{YEAR}",
        r"(?P<year>[12]\d{3})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{WEEKDAY}(?P<day>\d\d?)(?:st|nd|rd|th|er)?(?:{GAP})?(?P<month>{WORD})(?:{GAP})?{YEAR}",
        rf"{WEEKDAY}(?P<month>{WORD}){GAP}(?P<day>\d\d?)(?:st|nd|rd|th)?{GAP}{YEAR}",
    )
]
LANGUAGES = ("en", "en_GB", "de", "fr", "es", "it", "nl", "pt")
# Spreadsheets switch the century at 30 and POSIX at 69, so two-digit years in between are ambiguous.
UNCERTAIN_YEARS = range(30, 69)


class ParsedTime(NamedTuple):
    value: datetime
    has_time: bool
    has_century: bool


def parse_time(text: str) -> dict[str, ParsedTime]:
    """Return the text's value for each date order in which it is valid."""
    found = next(filter(None, (pattern.fullmatch(text) for pattern in DATE_PATTERNS)), None) if len(text) < 80 else None
    readings = {}
    for order, date in _dates(found.groupdict()).items() if found else ():
        with suppress(ValueError, KeyError):
            readings[order] = _build_time(*date, found.groupdict())  # type: ignore[union-attr]
    return readings


def _dates(groups: dict[str, str]) -> dict[str, tuple[str, str, str]]:
    if "first" not in groups:
        return dict.fromkeys(DATE_ORDERS, (groups["year"], groups["month"], groups["day"]))
    first, middle, last = groups["first"], groups["middle"], groups["year"]
    dates = {"dmy": (last, middle, first), "mdy": (last, first, middle)}
    if len(first) == len(middle) == len(last) and groups["mark"] != ".":
        dates["ymd"] = (first, middle, last)
    return dates


def _build_time(year: str, month: str, day: str, time: dict[str, str]) -> ParsedTime:
    is_short = len(year) == 2
    hour = int(time["hour"] or 0)
    if time["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if time["half"] in "pP" else 0)
    offset = timedelta(**{unit: int(time[unit] or 0) for unit in ("hours", "minutes", "seconds")})
    value = datetime(
        int(year) + (0 if not is_short else 2000 if int(year) < UNCERTAIN_YEARS.stop else 1900),
        int(month) if month.isdigit() else _months()[month.casefold()],
        int(day),
        hour,
        int(time["minute"] or 0),
        int(time["second"] or 0),
        int((time["fraction"] or "").ljust(6, "0")),
        tzinfo=timezone(-offset if time["sign"] == "-" else offset) if time["zone"] else None,
    )
    return ParsedTime(value, bool(time["hour"]), not (is_short and int(year) in UNCERTAIN_YEARS))


@cache
def _months() -> dict[str, int]:
    from babel.dates import get_month_names

    return {
        name.casefold().rstrip("."): number
        for language in LANGUAGES
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
        for number, name in get_month_names(width, context, language).items()
    }
