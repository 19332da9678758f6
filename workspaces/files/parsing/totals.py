"""Detecting an unmarked totals row, which would double every sum if it were loaded as data."""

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
    """Return whether the last row has a label such as "Total", and a number that is the sum of its column.

    `batches` include that row, and are read only if it has such a label.
    """
    if not any(LABEL.match(cell or "") for cell in last):
        return False
    stated = {
        (index, mark): number
        for index, cell in enumerate(last)
        for mark, number in read_number((cell or "").strip()).items()
        if number.is_finite()
    }
    sums, counts = {key: -number for key, number in stated.items()}, dict.fromkeys(stated, 0)
    for columns in batches if stated else ():
        for index in {index for index, _ in stated}:
            for entry in columns[index].drop_null().value_counts().to_pylist():
                for mark, number in read_number(entry["values"].strip()).items():
                    if (index, mark) in stated and number.is_finite() and number:
                        sums[index, mark] += number * entry["counts"]
                        counts[index, mark] += entry["counts"]
    # With subtotals above it, the column adds up to twice the total.
    return any(
        counts[key] - bool(number) > 1 and abs(sums[key] - number * times) <= ROUNDING
        for key, number in stated.items()
        for times in (1, 2)
    )
