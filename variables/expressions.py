"""Expands date expressions and variables in Locals, defaults, call arguments and date globals."""

import re
from collections.abc import Callable

from variables.date_arithmetic import evaluate
from variables.date_formats import DateFormat, DateSyntaxError
from variables.dates import RunTimes
from variables.placeholders import NAME, names_of, scan
from workspaces.errors import Refusal

Lookup = Callable[[str], str | None]

EXAMPLES = (
    ("${yyyyMMdd}", "The business date"),
    ("${yyyy-MM-dd}", "The business date, as SQL writes it"),
    ("${yyyy-MM-dd-7}", "Seven days before the business date"),
    ("${yyyy-MM-1}", "The month before that of the business date"),
    ("${yyyy-1}", "The year before that of the business date"),
    ("${month_first_day(yyyy-MM-dd,0)}", "The first day of the business date's month"),
    ("${month_last_day(yyyy-MM-dd,-1)}", "The last day of the month before"),
    ("${quarter_first_day(yyyy-MM-dd,0)}", "The first day of the business date's quarter"),
    ("${quarter_last_day(yyyy-MM-dd,-1)}", "The last day of the quarter before"),
    ("${week_first_day(yyyy-MM-dd,0)}", "The Monday of the business date's week"),
    ("${week_last_day(yyyy-MM-dd,-1)}", "The Sunday of the week before"),
    ("${add_months(yyyy-MM-dd,-12)}", "The same day a year earlier"),
    ("$[add_working_days(yyyy-MM-dd,-1)]", "The last working day before the scheduled time"),
    ("$[yyyy-MM-dd HH:mm:ss]", "The scheduled time"),
    ("$[yyyy-MM-dd HH:mm-1/24]", "An hour before the scheduled time"),
    ("$[HH:mm-15/24/60]", "Fifteen minutes before the scheduled time"),
)

_BRACKETS = re.compile(r"\$\{(?P<business>[^{}]*+)\}|\$\[(?P<scheduled>[^\[\]]*+)\]|(?P<unclosed>\$[{\[])(?=[A-Za-z])")
_LETTER = re.compile(r"[^\W\d_]")


class UnknownName(Refusal):
    """A `${name}` that is neither a variable nor a date format."""

    def __init__(self, name: str) -> None:
        super().__init__(f"${{{name}}} is neither a known variable nor a date expression.")
        self.name = name


def expand(text: str, times: RunTimes, lookup: Lookup | None) -> str:
    """Replace date expressions and variables in one pass. `lookup` returns None for an unknown variable."""
    return _BRACKETS.sub(lambda match: _replacement(match, times, lookup), text)


def referenced_names(text: str) -> list[str]:
    """Return every `${name}` that could be a variable, in order of first use. Some may be date formats."""
    return names_of(scan(text))


def is_date_format(name: str) -> bool:
    """Return whether `${name}` is a date expression. Names such as dd01 count as variables."""
    try:
        date_format = DateFormat.parse(name)
    except DateSyntaxError:
        return False
    return not (
        NAME.fullmatch(name) and any(isinstance(element, str) and element.isdigit() for element in date_format.elements)
    )


def _replacement(match: re.Match[str], times: RunTimes, lookup: Lookup | None) -> str:
    if match["unclosed"]:
        raise Refusal(f"The {match[0]} at character {match.start() + 1} is never closed.")
    inside = match[0][2:-1]
    if match["scheduled"] is not None and not _LETTER.search(inside):
        return match[0]
    if match["business"] and NAME.fullmatch(inside):
        value = lookup(inside) if lookup else None
        if value is not None and is_date_format(inside):
            raise Refusal(f"{match[0]} is both a variable and a date format. Rename the variable {inside}.")
        if value is not None:
            return value
        if not is_date_format(inside):
            raise UnknownName(inside)
    try:
        return evaluate(inside, times.business if match["scheduled"] is None else times.scheduled, times.calendar)
    except DateSyntaxError as error:
        problem = str(error) if str(error).endswith((".", "?")) else f"{error}."
        where = match.start() + len("${") + error.offset + 1
        raise Refusal(f"The date expression {match[0]} is malformed at character {where}: {problem}") from None
