"""Finding the header among a file's first rows.

A wrong choice loses rows or reads names as data, so any doubt about the choice is an error.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from workspaces.files.options import ReadOptions, UnreadableFile, quote_value
from workspaces.files.parsing.date_parsing import parse_time
from workspaces.files.parsing.header_names import match_key
from workspaces.files.parsing.number_parsing import MISSING_WORDS, read_number
from workspaces.utilities.option_names import option

SAMPLE_ROWS = 100
Row = Sequence[str]
YEAR = re.compile(r"(19|20)\d\d")
DIGITS_AND_MARKS = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*%?")
LABEL = re.compile(r"# |[^:]*:(\s|$)")
"""Matches the start of a note above a table, such as `Account: 4711`."""


class Header(NamedTuple):
    position: int
    known: int = 0
    """The number of expected column names that the row contains."""
    doubt: str = ""


def used_width(row: Row) -> int:
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def sample_of(rows: Iterable[Row], options: ReadOptions) -> list[Row]:
    """Return the first rows. In a short file, exclude the rows that `skip_last` leaves out."""
    size = SAMPLE_ROWS + (options.header_row or 0)
    sample = list(islice(rows, size + 1))
    if options.skip_last and len(sample) <= size:
        filled = [position for position, row in enumerate(sample) if used_width(row)]
        return sample[: filled[max(1, len(filled) - options.skip_last)]] if len(filled) > 1 else sample
    return sample[:size]


def guess_header(rows: Sequence[Row], expected: Collection[str], options: ReadOptions) -> Header:
    """Return the most likely header row. In a file with no header, return the first row of data."""
    chosen = options.header_row
    if options.no_header:
        first = next((each for each in range(chosen or 0, len(rows)) if used_width(rows[each])), None)
        if first is None:
            return Header(max(len(rows), chosen or 0))
        return Header(first, len(expected) if len(rows[first]) == len(expected) else 0)
    wanted = {match_key(name) for name in expected} - {""}
    known = [len(wanted.intersection(map(match_key, row))) if wanted else 0 for row in rows]
    if chosen:
        return Header(chosen - 1, known[chosen - 1] if chosen <= len(rows) else 0)
    if any(known):
        position = known.index(max(known))
        return Header(position, max(known), next(_doubts_about_known(rows, position, known), ""))
    if not any(map(used_width, rows)):
        return Header(0)
    position = _below_preamble(rows) or _first_full_row(rows)
    doubts = (
        *_signs_of_data(rows, position),
        *_signs_of_note(rows, position, options),
        *_signs_of_lost_rows(rows, position),
    )
    return Header(position, 0, next(iter(doubts), ""))


def confirm_header(name: str, rows: Sequence[Row], header: Header, options: ReadOptions) -> tuple[list[str], int]:
    """Return the column names and the number of rows above the data. Raise if the header is in doubt."""
    if not any(map(used_width, rows)):
        raise UnreadableFile(f"{name} is empty. It needs a row of column names within its first {SAMPLE_ROWS} rows.")
    if header.position >= len(rows) or not used_width(rows[header.position]):
        raise UnreadableFile(
            f"Row {header.position + 1} of {name} is empty. Choose another {option('header_row')}.", "header_row"
        )
    if header.doubt:
        raise UnreadableFile(
            f"{name}, row {header.position + 1}: this may not be the header, because {header.doubt}. "
            f"Set {option('header_row')} to the row that contains the column names, "
            f"or use {option('no_header', True)} if there is none.",
            "header_row",
        )
    if options.no_header:
        return [f"column_{number + 1}" for number in range(len(rows[header.position]))], options.header_row or 0
    return [cell.strip() for cell in rows[header.position]], header.position + 1


def _below_preamble(rows: Sequence[Row]) -> int:
    """Return the position of a row of names that has values below it and only narrower notes above, or 0."""
    widest = 0
    for position, row in enumerate(rows):
        size = len(_filled(row))
        if 0 < widest < size and not _value_in(row):
            above, below = rows[position - 1], _below(rows, position)
            is_set_apart = not used_width(above) or LABEL.match(above[0])
            if is_set_apart and below and _value_in(below[0]) and used_width(row) >= max(map(used_width, below)):
                return position
        widest = max(widest, size)
    return 0


def _first_full_row(rows: Sequence[Row]) -> int:
    """Return the position of the first row that fills most columns and reaches the table's usual right edge."""
    filled = [_filled(row) for row in rows]
    most = max(map(len, filled))
    ends = [cells[-1] for cells in filled if len(cells) * 2 > most]
    usual_end = max(sorted(set(ends), reverse=True), key=ends.count)
    position = next(
        position
        for position, cells in enumerate(filled)
        if cells and cells[-1] >= usual_end and (len(cells) * 2 > most or (most == 2 and cells[0] > 0))
    )
    # The header may lack the last columns' names.
    if position and _value_in(rows[position]) and len(filled[position - 1]) * 2 > most:
        return position - 1
    return position


def _doubts_about_known(rows: Sequence[Row], position: int, known: Sequence[int]) -> Iterator[str]:
    for number, row in enumerate(rows[:position], 1):
        if known[number - 1] == len(_filled(row)) > 1:
            yield f"row {number} looks like a header too"
    above = rows[position - 1] if position else ()
    if _value_in(above) and _filled(above) == _filled(rows[position]) and not LABEL.match(above[0]):
        yield "the row above it looks like data"


def _signs_of_data(rows: Sequence[Row], position: int) -> Iterator[str]:
    if value := _value_in(rows[position]):
        yield f"{quote_value(value)} looks like a value"
    below = [row for row in _below(rows, position) if row != rows[position]]
    for index in _filled(rows[position]):
        name, cells = rows[position][index].strip(), _column(below, index)
        is_alike = re.search(r"\d", name) and {_shape(name)} == set(map(_shape, cells))
        if is_alike or cells.count(name) * 2 > len(cells):
            yield f"{quote_value(name)} looks like the values below it"


def _signs_of_note(rows: Sequence[Row], position: int, options: ReadOptions) -> Iterator[str]:
    """Yield signs that the row is a note as wide as the table, followed by the real header or a row of units."""
    below = _below(rows, position)
    if len(below) < 2 or _value_in(first := below[0]):
        return
    number = rows.index(first, position + 1) + 1
    is_set_apart = number > position + 2 and used_width(rows[number])
    heads_values = any(
        not re.search(r"\d", name := first[index].strip())
        and name not in (*MISSING_WORDS, options.null)
        and (cells := _column(below[1:], index))
        and sum(map(_is_value, cells)) * 3 > len(cells) * 2
        for index in _filled(first)
    )
    is_full = len(_filled(first)) >= len(_filled(rows[position]))
    if heads_values or (is_full and (LABEL.match(rows[position][0]) or (is_set_apart and _value_in(below[1])))):
        yield f"row {number} looks like a header too"


def _signs_of_lost_rows(rows: Sequence[Row], position: int) -> Iterator[str]:
    """Yield signs that the rows above the header, which would be left out, are more than a title."""
    if not any(map(used_width, rows[:position])):
        return
    header, above, below = rows[position], rows[position - 1], _below(rows, position)
    size, size_above = len(_filled(header)), len(_filled(above))
    if not below:
        yield "no row follows it"
    if size_above >= size - 1 > 2:
        yield "the row above it has nearly as many cells"
    # With no values below, only the shape distinguishes a header from text that contains the separator.
    is_title = size_above == 1 and (size > 2 or len(above) == len(header)) and position <= len(below) + 1
    if size_above and not (is_title or LABEL.match(above[0]) or any(map(_value_in, below))):
        yield "the rows above it may be part of the table"
    for start, row in enumerate(rows[:position]):
        data = list(takewhile(used_width, rows[start + 1 : position]))
        if len(_filled(row)) > 1 and len(data) > 1 and not _value_in(row) and not LABEL.match(data[0][0]):
            columns = (_column(data, index) for index in _filled(row))
            if any(len(cells) == len(data) and all(map(read_number, cells)) for cells in columns):
                yield f"another table starts in row {start + 1}"


def _filled(row: Row) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def _below(rows: Sequence[Row], position: int) -> list[Row]:
    return [row for row in rows[position + 1 :] if used_width(row)]


def _column(rows: Iterable[Row], index: int) -> list[str]:
    return [cell for row in rows if index < len(row) and (cell := row[index].strip())]


def _shape(cell: str) -> str:
    return "year" if YEAR.fullmatch(cell) else re.sub(r"\d", "0", cell)


def _is_value(cell: str) -> bool:
    if not re.search(r"\d", cell):
        return False
    return bool(DIGITS_AND_MARKS.fullmatch(cell) or read_number(cell) or parse_time(cell))


def _value_in(row: Row) -> str:
    """Return the row's first number or date. Years do not count, because columns are often named after them."""
    return next((cell for cell in map(str.strip, row) if _is_value(cell) and not YEAR.fullmatch(cell)), "")
