"""Finding the header among a file's first rows."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from workspaces.files.names import squeezed
from workspaces.files.options import ReadOptions, Unreadable, shown

SAMPLE_ROWS = 100
Row = Sequence[str]
VALUE_LIKE = re.compile(r"(?!(19|20)\d\d$)[-+]?\d[\d.,:/ TZ+-]*")


class Header(NamedTuple):
    position: int
    known: int = 0
    """How many of its names were expected."""
    doubt: str = ""


def used_width(row: Row) -> int:
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def sample_of(rows: Iterable[Row], options: ReadOptions) -> list[Row]:
    """The first rows. In a short file, they exclude those that --skip-last leaves out."""
    size = SAMPLE_ROWS + (options.header_row or 0)
    sample = list(islice(rows, size + 1))
    if options.skip_last and len(sample) <= size:
        filled = [position for position, row in enumerate(sample) if used_width(row)]
        return sample[: filled[max(1, len(filled) - options.skip_last)]] if len(filled) > 1 else sample
    return sample[:size]


def guess_header(rows: Sequence[Row], expected: Collection[str], options: ReadOptions) -> Header:
    """In a file with no header, the first row of data stands in for it."""
    chosen = options.header_row
    if options.no_header:
        return Header(next((each for each in range(chosen or 0, len(rows)) if used_width(rows[each])), len(rows)))
    wanted = {squeezed(name) for name in expected} - {""}
    known = [len(wanted.intersection(map(squeezed, row))) if wanted else 0 for row in rows]
    if chosen:
        return Header(chosen - 1, known[chosen - 1] if chosen <= len(rows) else 0)
    if any(known):
        return Header(known.index(max(known)), max(known))
    position = _first_full_row(rows)
    return Header(position, 0, _doubt(rows, position))


def sure_header(name: str, rows: Sequence[Row], header: Header, options: ReadOptions) -> tuple[list[str], int]:
    """The column names, and the number of rows above the data."""
    if not any(map(used_width, rows)):
        raise Unreadable(f"{name} is empty. It needs a row of column names within its first {SAMPLE_ROWS} rows.")
    if header.position >= len(rows) or not used_width(rows[header.position]):
        raise Unreadable(f"Row {header.position + 1} of {name} is empty. Choose another --header-row.", "header_row")
    if header.doubt:
        raise Unreadable(
            f"{name}, row {header.position + 1}: this may not be the header, because {header.doubt}. "
            "Say which row holds the column names with --header-row, or give --no-header if none does.",
            "header_row",
        )
    if options.no_header:
        return [f"column_{number + 1}" for number in range(len(rows[header.position]))], options.header_row or 0
    return [cell.strip() for cell in rows[header.position]], header.position + 1


def _filled(row: Row) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def _first_full_row(rows: Sequence[Row]) -> int:
    """A title fills few cells, on the left. A header fills most, and reaches as far right as the table mostly does."""
    filled = [_filled(row) for row in rows]
    most = max(map(len, filled), default=0)
    ends = [cells[-1] for cells in filled if len(cells) * 2 > most]
    if not ends:
        return 0
    usual_end = max(sorted(set(ends), reverse=True), key=ends.count)
    return next(
        position
        for position, cells in enumerate(filled)
        if cells and cells[-1] >= usual_end and (len(cells) * 2 > most or (most == 2 and cells[0] > 0))
    )


def _doubt(rows: Sequence[Row], position: int) -> str:
    if position >= len(rows):
        return ""
    if value := _value_in(rows[position]):
        return f"{shown(value)} looks like a value"
    size = len(_filled(rows[position]))
    if position and size > 2 and len(_filled(rows[position - 1])) >= size - 1 > 2:
        return "the row above it has nearly as many cells"
    below = [(number, row) for number, row in enumerate(rows[position + 1 :], position + 2) if used_width(row)]
    if len(below) > 1:
        (number, first), (following, second) = below[:2]
        is_set_apart = number > position + 2 and following == number + 1
        if is_set_apart and len(_filled(first)) >= size and not _value_in(first) and _value_in(second):
            return f"row {number} looks like a header too"
    return ""


def _value_in(row: Row) -> str:
    return next((cell for cell in row if VALUE_LIKE.fullmatch(cell.strip())), "")
