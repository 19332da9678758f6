"""Recognising a totals row that nothing marks as one. Loaded as data, it would double every sum."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import pyarrow as pa

from workspaces.files.parsing.number_parsing import read_number

LABEL = re.compile(
    r"\W*(grand\s+)?(totals?|sum|summe|gesamt(summe|betrag)?|insgesamt|totale|totaal|somme|suma)\b", re.IGNORECASE
)
ROUNDING = Decimal("0.01")


def is_total(last: Sequence[str | None], batches: Iterable[list[pa.Array]]) -> bool:
    """Whether the last row has a total's label, and a number that is the sum of its column.

    `batches` include that row, and are read only if it has such a label.
    """
    if not any(LABEL.match(cell or "") for cell in last):
        return False
    claimed = {
        (index, mark): number
        for index, cell in enumerate(last)
        for mark, number in read_number((cell or "").strip()).items()
        if number.is_finite()
    }
    sums, counts = {key: -number for key, number in claimed.items()}, dict.fromkeys(claimed, 0)
    for columns in batches if claimed else ():
        for index in {index for index, _ in claimed}:
            for entry in columns[index].drop_null().value_counts().to_pylist():
                for mark, number in read_number(entry["values"].strip()).items():
                    if (index, mark) in claimed and number.is_finite() and number:
                        sums[index, mark] += number * entry["counts"]
                        counts[index, mark] += entry["counts"]
    # With subtotals above it, the column adds up to twice the total.
    return any(
        counts[key] - bool(number) > 1 and abs(sums[key] - number * times) <= ROUNDING
        for key, number in claimed.items()
        for times in (1, 2)
    )
