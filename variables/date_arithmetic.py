"""Evaluates the text between a date expression's brackets: a format or a function, followed by offsets."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from dateutil.relativedelta import relativedelta

from variables.date_formats import DateFormat, DateSyntaxError
from variables.dates import skip_clock_gap
from workspaces.errors import suggestion
from workspaces.utilities.working_days import MONDAY_TO_FRIDAY, WorkingDays

MAX_LENGTH = 200
MAX_WORKING_DAYS = 5000
_ADD_WORKING_DAYS = "add_working_days"
_SECONDS_IN_DAY = 86_400
_FUNCTIONS: dict[str, Callable[[datetime, int], relativedelta]] = {
    "add_months": lambda _, n: relativedelta(months=n),
    "month_first_day": lambda _, n: relativedelta(months=n, day=1),
    "month_last_day": lambda _, n: relativedelta(months=n, day=31),
    "quarter_first_day": lambda moment, n: relativedelta(months=3 * n - (moment.month - 1) % 3, day=1),
    "quarter_last_day": lambda moment, n: relativedelta(months=3 * n + 2 - (moment.month - 1) % 3, day=31),
    "week_first_day": lambda moment, n: relativedelta(days=7 * n - moment.weekday()),
    "week_last_day": lambda moment, n: relativedelta(days=7 * n + 6 - moment.weekday()),
}
_CALL = re.compile(r" *(?P<function>\w+) *\( *")
_ARGUMENTS = re.compile(r"(?P<format>.*?) *, *(?P<count>[^,)]*?) *\)")
_FORMAT = re.compile(r" *((?:'[^']*'|(?! *(?:\+|- *(?:[0-9]|$)| *$)).)*)")
_TERM = re.compile(r" *(?P<sign>[+-]?) *(?P<product>[0-9]+(?: *[*/] *[0-9]+)*) *")
_FACTOR = re.compile(r"([*/]?) *([0-9]+)")


def evaluate(expression: str, moment: datetime, calendar: WorkingDays = MONDAY_TO_FRIDAY) -> str:
    """Return the expression's result for a moment, or raise DateSyntaxError."""
    if len(expression) > MAX_LENGTH:
        raise DateSyntaxError(MAX_LENGTH, f"an expression has at most {MAX_LENGTH} characters")
    offset = 0
    try:
        if call := _CALL.match(expression):
            date_format, moment, offset = _call(expression, call, moment, calendar)
        else:
            start, offset = next(_FORMAT.finditer(expression)).span(1)
            date_format = DateFormat.parse(expression, start, offset)
        for offset_term, amount in _terms(expression, offset, len(expression.rstrip(" "))):
            offset = offset_term.start("sign")
            moment = _shift(moment, offset_term, amount, date_format)
        return date_format.apply(skip_clock_gap(moment))
    except (OverflowError, ValueError):
        raise DateSyntaxError(offset, "the result is outside the years 1 to 9999") from None


def _call(
    expression: str, call: re.Match[str], moment: datetime, calendar: WorkingDays
) -> tuple[DateFormat, datetime, int]:
    name = call["function"]
    if name not in (known := [*_FUNCTIONS, _ADD_WORKING_DAYS]):
        raise DateSyntaxError(call.start("function"), f"there is no function {name}.{suggestion(name, known)}")
    arguments = _ARGUMENTS.match(expression, call.end())
    if arguments is None or not arguments["count"]:
        raise DateSyntaxError(call.end(), f"{name} takes a format and a number, as in {name}(yyyy-MM-dd,-1)")
    date_format = DateFormat.parse(expression, *arguments.span("format"))
    count = sum(amount for _, amount in _terms(expression, *arguments.span("count"), signed=False))
    if count != int(count):
        raise DateSyntaxError(arguments.start("count"), f"{name} takes a whole number")
    if name != _ADD_WORKING_DAYS:
        step = _FUNCTIONS[name](moment, int(count))
    elif abs(int(count)) <= MAX_WORKING_DAYS:
        step = relativedelta(days=(calendar.add(moment.date(), int(count)) - moment.date()).days)
    else:
        raise DateSyntaxError(arguments.start("count"), f"{name} counts at most {MAX_WORKING_DAYS:,} days")
    return date_format, _by_calendar(moment, step), arguments.end()


def _terms(text: str, offset: int, end: int, *, signed: bool = True) -> Iterator[tuple[re.Match[str], Fraction]]:
    """Yield each term of a chain such as -1+3/24, with its amount. Only the first term may omit its sign."""
    while offset < end:
        term = _TERM.match(text, offset, end)
        if term is None or (signed and not term["sign"]):
            raise DateSyntaxError(offset, f'"{text[offset:end].strip()}" is not an offset such as -1, +7*2 or -1/24')
        if re.match("0[0-9]", term["product"]):
            # yyyy-MM-01 is meant as the first of the month, not as a month earlier.
            raise DateSyntaxError(
                offset, "an offset must not have a leading zero. Put fixed text after the closing bracket"
            )
        amount = Fraction(-1 if term["sign"] == "-" else 1)
        for operator, digits in _FACTOR.findall(term["product"]):
            if operator == "/" and not int(digits):
                raise DateSyntaxError(offset, "the offset divides by zero")
            amount = amount / int(digits) if operator == "/" else amount * int(digits)
        yield term, amount
        offset, signed = term.end(), True


def _shift(moment: datetime, term: re.Match[str], amount: Fraction, date_format: DateFormat) -> datetime:
    if "/" in term["product"]:
        seconds = amount * _SECONDS_IN_DAY
        if seconds.denominator != 1:
            raise DateSyntaxError(term.start("sign"), "the offset is not a whole number of seconds")
        return (moment.astimezone(UTC) + timedelta(seconds=int(seconds))).astimezone(moment.tzinfo)
    if date_format.fields == {"year"}:
        return _by_calendar(moment, relativedelta(years=int(amount)))
    if date_format.fields <= {"year", "month"}:
        return _by_calendar(moment, relativedelta(months=int(amount)))
    return _by_calendar(moment, relativedelta(days=int(amount)))


def _by_calendar(moment: datetime, step: relativedelta) -> datetime:
    # Addition resets `fold`, which tells the two repeated hours apart, even when it adds zero.
    moved = moment + step
    return moment if moved.date() == moment.date() else moved
