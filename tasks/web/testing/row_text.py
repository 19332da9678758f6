"""A test's rows as text that people type, or paste from a spreadsheet.

Python's csv module cannot tell a quoted cell from a plain one, and so not NULL from the text null.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from tasks.schema.dtp_tests import MAX_ROWS, Row, columns_in
from workspaces.errors import Refusal

NEEDS_QUOTES = re.compile(r'^\s|\s$|[,;"\t\n\r]|^(null)?$', re.IGNORECASE)
WIDEST_ALIGNED = 30


def as_text(rows: Sequence[Row], columns: Iterable[str] = ()) -> str:
    """Write a header and the rows, in aligned columns. `columns` is the header if there are no rows."""
    if not (names := columns_in(rows) or list(columns)):
        return ""
    lines = [list(map(written, names)), *([written(row.get(name)) for name in names] for row in rows)]
    widths = [min(WIDEST_ALIGNED, max(len(line[index]) for line in lines)) + 1 for index in range(len(names))]
    padded = (
        [*(f"{cell},".ljust(width) for cell, width in zip(line[:-1], widths, strict=False)), line[-1]] for line in lines
    )
    return "".join(f"{' '.join(line)}\n" for line in padded)


def written(cell: str | None) -> str:
    if cell is None:
        return "null"
    return '"' + cell.replace('"', '""') + '"' if NEEDS_QUOTES.search(cell) else cell


def from_text(text: str) -> list[Row]:
    """Read a header and rows. An empty cell and the word null are NULL, unless they are in quotes."""
    if not (text := text.lstrip("\n")).strip():
        return []
    unquoted_header = re.sub('"[^"]*"', "", text.partition("\n")[0])
    header, *lines = lines_in(text, next((each for each in "\t,;" if each in unquoted_header), ","))
    names = [name for name in header if name]
    if len(set(names)) < len(header):
        raise Refusal("The first line must name each column once.")
    for number, line in enumerate(lines, 1):
        if len(line) != len(names):
            raise Refusal(
                f"Row {number} has {len(line)} values, but there are {len(names)} columns. "
                "Put quotes around a value that has a comma."
            )
    return [dict(zip(names, line, strict=True)) for line in lines]


def lines_in(text: str, separator: str) -> Iterator[list[str | None]]:
    cell = re.compile(rf' *+(?:"((?:[^"]|"")*+)" *+|([^"{separator}\n][^{separator}\n]*+)?)({separator}|\n|\Z)')
    position, count, line = 0, 0, list[str | None]()
    while position < len(text) or line:
        if not (found := cell.match(text, position)):
            raise Refusal(f"A quote in row {count} is not closed, or text follows it. Write a quote in a value twice.")
        quoted, plain, end = found[1], (found[2] or "").strip(), found[3]
        is_blank = not line and quoted is None and not plain and end != separator
        line.append(
            quoted.replace('""', '"') if quoted is not None else None if plain.lower() in ("", "null") else plain
        )
        position = found.end()
        if end != separator:
            if (count := count + (not is_blank)) > MAX_ROWS + 1:
                raise Refusal(f"A test can have {MAX_ROWS:,} rows for each dataset. Leave some out.")
            yield from () if is_blank else [line]
            line = []
