"""Applies the number and date formats of Set Variables."""

import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal, localcontext
from zoneinfo import ZoneInfo

from babel.numbers import parse_pattern

from variables.date_formats import DateFormat, DateSyntaxError, UtcOffset
from workspaces.errors import Refusal

_NUMBER_TYPES = frozenset({"int2", "int4", "int8", "numeric", "float4", "float8"})
_DATE_TYPES = frozenset({"date", "timestamp", "timestamptz", "time"})

# Babel accepts nearly anything, and would print #.##0,00 or dd.MM.yyyy as nonsense.
_TEXT = r"(?:[^0-9@#.,;'¤*]|'[^'0-9@#.,;%]*')*"
_DIGITS = r"(?=[#0])(?:#,?)*+(?:0,?)*+(?<!,)(?:\.(?=[0#])0*#*)?(?:E\+?0+)?(?![E+])"
_NUMBER_PATTERN = re.compile(rf"{_TEXT}{_DIGITS}{_TEXT}(?:;{_TEXT}{_DIGITS}{_TEXT})?")


def apply_format(text: str, type_name: str, pattern: str, zone: str) -> str:
    """Format a value, given as PostgreSQL's text. `type_name` is the name of its type in pg_type."""
    if not pattern:
        return text
    if type_name in _NUMBER_TYPES:
        return _format_number(text, pattern)
    if type_name in _DATE_TYPES:
        return _format_date(text, type_name, pattern, zone)
    raise Refusal(
        f"The format {pattern} cannot be applied to a field of type {type_name}. "
        "Cast the field to a number or a date in the query, or remove the format."
    )


def _format_number(text: str, pattern: str) -> str:
    if not _NUMBER_PATTERN.fullmatch(pattern):
        raise Refusal(f"The format {pattern} does not suit a number. Write one such as #,##0.00, 000 or 0.0%.")
    number = Decimal(text)
    if not number.is_finite():
        raise Refusal(f"The format {pattern} cannot be applied to {text}.")
    with localcontext(prec=len(text) + abs(number.adjusted()) + len(pattern) + 3, rounding=ROUND_HALF_UP):
        parsed = parse_pattern(pattern)
        # A number that rounds to zero is shown without a sign.
        zero = parsed.apply(Decimal(0), "en")
        return str(zero if parsed.apply(abs(number), "en") == zero else parsed.apply(number, "en"))


def _format_date(text: str, type_name: str, pattern: str, zone: str) -> str:
    try:
        date_format = DateFormat.parse(pattern)
    except DateSyntaxError as error:
        raise Refusal(
            f"The format {pattern} does not suit a {type_name}, at character {error.offset + 1}: {error}."
        ) from None
    if type_name == "time" and date_format.fields & {"year", "month", "day"}:
        raise Refusal(f"The format {pattern} does not suit a time, which has no date. Write one such as HH:mm.")
    if type_name != "timestamptz" and UtcOffset() in date_format.elements:
        raise Refusal(f"The format {pattern} does not suit a {type_name}, which has no offset. Remove XXX.")
    try:
        moment = datetime.fromisoformat(f"2000-01-01 {text}" if type_name == "time" else text)
        return date_format.apply(moment.astimezone(ZoneInfo(zone)) if moment.tzinfo else moment)
    except (ValueError, OverflowError):
        raise Refusal(f"The format {pattern} cannot be applied to {text}: it is not in the years 1 to 9999.") from None
