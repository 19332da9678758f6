"""The ranges of column values within which a condition, such as a slice, keeps its rows.

A range may be wider than the condition, but never narrower. Whatever is not understood gives no range. The SQL of the
limits is written here from constants alone, so the owner's connection may run it.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from sqlglot import exp
from sqlglot.errors import SqlglotError

from tasks.planning.analysis import parse
from tasks.planning.repeatable_sql import name_of
from workspaces.warehouse.names import TIME_TYPES, literal, quoted

ORDERED_TYPES = (*TIME_TYPES, "text", "integer", "bigint", "numeric")
MAX_LENGTH = 20_000
CASTS = {"date", "timestamp", "int", "bigint", "text"}
UNITS = {"day": "1 day", "week": "7 days", "month": "1 month", "quarter": "3 months", "year": "1 year"}
DATE_FORMATS = {
    "%Y-%m-%d": (r"(\d{4})-(\d\d)-(\d\d)", "day"),
    "%Y%m%d": (r"(\d{4})(\d\d)(\d\d)", "day"),
    "%Y-%m": (r"(\d{4})-(\d\d)()", "month"),
    "%Y%m": (r"(\d{4})(\d\d)()", "month"),
    "%Y": (r"(\d{4})()()", "year"),
}
MARGIN = "interval '2 days'"
"""No time zone moves a time further than this."""


class NotUnderstood(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Range:
    """A column and the SQL of its limits, which belong to the range. An empty limit is open."""

    column: str
    low: str
    high: str
    is_listed: bool = False
    """Whether the condition lists single values."""
    is_derived: bool = False
    """Whether the condition tests a function of the column, for which PostgreSQL cannot use an index."""

    @property
    def sql(self) -> str:
        limits = [(">=", self.low), ("<=", self.high)]
        return " and ".join(f"{quoted(self.column)} {operator} {limit}" for operator, limit in limits if limit)


def ranges_of(condition: str, dataset: str, columns: Mapping[str, str]) -> list[Range]:
    # The parser does not read every escape as PostgreSQL does.
    if len(condition) > MAX_LENGTH or "\\" in condition:
        return []
    found = []
    with suppress(SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError):
        [tree] = parse(f"({condition}\n)")
        for test in _conjuncts(tree):
            with suppress(NotUnderstood):
                found.append(_range(test, dataset, columns))
    return found


def _conjuncts(node: exp.Expr | None) -> Iterator[exp.Expr]:
    if isinstance(node, exp.And):
        yield from _conjuncts(node.this)
        yield from _conjuncts(node.expression)
    elif isinstance(node, exp.Paren):
        yield from _conjuncts(node.this)
    elif node:
        yield node


def _range(test: exp.Expr, dataset: str, columns: Mapping[str, str]) -> Range:
    subject, lows, highs = _comparison(test)
    is_listed = lows is highs
    if isinstance(subject, exp.TimeToStr) and is_listed:
        pattern = subject.args["format"]
        starts = [_formatted_date(each, pattern) for each in lows]
        subject, unit, low, high = subject.this, DATE_FORMATS[pattern.name][1], starts, starts
    else:
        (subject, unit), low, high = _truncated(subject), list(map(_constant, lows)), list(map(_constant, highs))
    if type(subject) is not exp.Column or not isinstance(subject.this, exp.Identifier) or subject.args.get("db"):
        raise NotUnderstood
    table, name = subject.args.get("table"), name_of(subject.this)
    kind = columns.get(name, "").partition("(")[0]
    if (table and name_of(table) != dataset) or kind not in (TIME_TYPES if unit else ORDERED_TYPES):
        raise NotUnderstood
    if not unit:
        # With its type, a quoted constant is ordered as the column is.
        return Range(name, _extreme("least", low, kind), _extreme("greatest", high, kind), is_listed)
    first, last = _extreme("least", low, "timestamp"), _extreme("greatest", high, "timestamp")
    return Range(
        name,
        first and f"{first} - {MARGIN}",
        last and f"{last} + {MARGIN} + interval '{UNITS[unit]}' + {MARGIN}",
        is_derived=True,
    )


def _extreme(function: str, values: list[str], kind: str) -> str:
    return f"{function}(null::{kind}, {', '.join(values)})" if values else ""


def _comparison(test: exp.Expr) -> tuple[exp.Expr, list[exp.Expr], list[exp.Expr]]:
    """Return what is tested, with its lower and upper limits. Single values are one list for both."""
    if type(test) is exp.In and test.expressions:
        values = list(test.expressions)
        return test.this, values, values
    if type(test) is exp.Between and not test.args.get("symmetric"):
        return test.this, [test.args["low"]], [test.args["high"]]
    if type(test) not in (exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE):
        raise NotUnderstood
    is_swapped = not test.this.find(exp.Column)
    subject, values = (test.expression, [test.this]) if is_swapped else (test.this, [test.expression])
    if type(test) is exp.EQ:
        return subject, values, values
    return (subject, values, []) if isinstance(test, exp.GT | exp.GTE) != is_swapped else (subject, [], values)


def _truncated(node: exp.Expr) -> tuple[exp.Expr, str]:
    """Return the time that an expression truncates and the unit, or the expression itself and no unit."""
    is_call = type(node) is exp.Date and not (node.args.get("zone") or node.expressions)
    if is_call or (type(node) is exp.Cast and node.to.is_type("date")):
        inner, unit = _truncated(node.this)
        return inner, unit or "day"
    if isinstance(node, exp.TimestampTrunc) and not node.args.get("zone") and node.text("unit").lower() in UNITS:
        return node.this, node.text("unit").lower()
    return node, ""


def _constant(node: exp.Expr) -> str:
    if type(node) is exp.Literal and node.is_string:
        return literal(node.name)
    if type(node) is exp.Literal and re.fullmatch(r"[0-9]+(\.[0-9]+)?", node.name):
        return node.name
    if type(node) in (exp.Paren, exp.Neg):
        return f"({'-' if type(node) is exp.Neg else ''}{_constant(node.this)})"
    if type(node) in (exp.Add, exp.Sub):
        return f"({_constant(node.this)} {'+' if type(node) is exp.Add else '-'} {_constant(node.expression)})"
    if type(node) is exp.Cast and (kind := node.to.sql("postgres").lower()) in CASTS:
        return f"{_constant(node.this)}::{kind}"
    if type(node) is exp.Interval and node.this.is_string:
        written = f"{node.this.name} {node.text('unit')}"
        if re.fullmatch("-?[0-9]+ (hour|day|week|month|year)s?", written, re.IGNORECASE):
            return f"{literal(written)}::interval"
    if type(node) is exp.StrToDate:
        return _formatted_date(node.this, node.args["format"])
    raise NotUnderstood


def _formatted_date(text: exp.Expr, pattern: exp.Expr) -> str:
    is_known = text.is_string and pattern.is_string and pattern.name in DATE_FORMATS
    if is_known and (found := re.fullmatch(DATE_FORMATS[pattern.name][0], text.name, re.ASCII)):
        with suppress(ValueError):
            return f"date '{date(*(int(number or 1) for number in found.groups()))}'"
    raise NotUnderstood
