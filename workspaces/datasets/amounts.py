"""Telling amounts from identifiers, and adding them up exactly."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal
from functools import reduce

from workspaces.datasets.browsing import Selection, is_large, selected_query
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import Site, quoted
from workspaces.warehouse.queries import PAGE_SECONDS, Column, Sample, reading

IDENTIFIER_WORDS = {"id", "key", "code", "no", "nr", "num", "number", "zip", "phone", "ean", "sku"}
LABEL_WORDS = {"year", "quarter", "month", "week", "day", "hour", "period", "extract", "account", "version", "rank"}
AMOUNT_WORDS = {"amount", "balance", "cents", "count", "credit", "debit", "qty", "quantity", "revenue", "sum", "total"}
RATE_WORDS = {"rate", "price", "unit", "factor", "weighting", "score", "age", "latitude", "longitude", "lat", "lon"}
STATISTIC_WORDS = {"avg", "average", "mean", "median", "min", "max", "minimum", "maximum", "running", "cumulative"}
RATIO_WORDS = {"ratio", "percent", "percentage", "pct", "per"}
QUICK_COST = 10_000
"""In the planner's units. It is the cost of reading about 300,000 narrow rows."""
QUICK_SECONDS = 2
EXACT = Context(prec=MAX_PREC, traps=[])


@dataclass(frozen=True, slots=True)
class Totals:
    rows: int
    sums: dict[int, str | None]
    """By the position of the column. None means that it has no values."""


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def names_an_identifier(name: str) -> bool:
    """The last word decides: `account_balance` is an amount, and `balance_id` is not."""
    words = _words(name)
    return words[-1] in IDENTIFIER_WORDS or (words[-1] in LABEL_WORDS and AMOUNT_WORDS.isdisjoint(words))


def is_amount(column: Column, identifiers: Collection[str] = ()) -> bool:
    """Whole numbers are more often accounts or cost centres than amounts, so their name must say what they are."""
    if not column.is_number or column.name in identifiers or names_an_identifier(column.name):
        return False
    return column.has_decimals or _words(column.name)[-1] in AMOUNT_WORDS


def adds_up(name: str) -> bool:
    """Return whether a total of these amounts means anything. That of `total_price` does, and that of `price` not."""
    words = _words(name)
    if "%" in name or words[-1] == "share" or not (STATISTIC_WORDS | RATIO_WORDS).isdisjoint(words):
        return False
    return RATE_WORDS.isdisjoint(words) or (words[-1] != "rate" and not AMOUNT_WORDS.isdisjoint(words))


def totals_of_sample(sample: Sample, places: Iterable[int]) -> Totals:
    sums: dict[int, str | None] = {}
    for place in places:
        values = [value for row in sample.rows if (value := row[place]) is not None]
        # The sum of values that were shortened for display would be wrong.
        if not any(value.endswith("…") for value in values):
            sums[place] = f"{reduce(EXACT.add, map(Decimal, values)):f}" if values else None
    return Totals(len(sample.rows), sums)


def totals_of_selection(
    site: Site, table: Table, selection: Selection, columns: Sequence[Column], places: Sequence[int], patient: bool
) -> Totals | None:
    """Add up all rows that pass the filter. Unless `patient` is set, return None if that would delay the page."""
    # The planner does not know the cost of an earlier state.
    if selection.as_of and not patient and is_large(table, with_history=True):
        return None
    rows = selected_query(site, table, selection, is_ordered=False)
    # By way of its text, a double counts with exactly the digits that the grid shows.
    exact = {name for name, kind in table.columns if not kind.startswith("double") and not selection.as_of}
    names = [columns[place].name for place in places]
    sums = (f"sum({quoted(name)}{'' if name in exact else '::text::numeric'})::text" for name in names)
    sql = f"select count(*), {', '.join(sums)} from ({rows}) selected"
    with reading(site, seconds=PAGE_SECONDS if patient else QUICK_SECONDS) as connection:
        if not patient:
            [(plan,)] = connection.execute(f"explain (format json) {sql}")
            if plan[0]["Plan"]["Total Cost"] > QUICK_COST:
                return None
        [(count, *found)] = connection.execute(sql)
    return Totals(count, dict(zip(places, found, strict=True)))
