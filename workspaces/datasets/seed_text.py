"""The CSV of a seed. Unlike a loaded file it is never guessed at, so every value comes back exactly.

Python's csv module cannot tell NULL from an empty text before version 3.13.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from workspaces.files.options import UnreadableFile

Row = tuple[str | None, ...]
NULL = r"\N"
"""An empty cell is NULL too. This is needed where a whole line would be empty."""
CELL = re.compile(r' *+(?:"((?:[^"]++|"")*+)" *+|((?!")[^,\r\n]*+))(,|\r\n|\r|\n|\Z)')
NEEDS_QUOTES = re.compile(r'[",\r\n]|\A(?:\s|\ufeff|<<<|>>>|\\N\Z|\Z)|\s\Z')


class BadSeed(UnreadableFile):
    def __init__(self, code: str, line: int, problem: str) -> None:
        super().__init__(f"The seed {code} cannot be loaded because of line {line}: {problem}")


def as_csv(rows: Iterable[Sequence[str | None]]) -> str:
    return "".join(f"{_line(row)}\n" for row in rows)


def _line(row: Sequence[str | None]) -> str:
    line = ",".join(map(_cell, row))
    return line if line.strip(",") else NULL + line


def _cell(value: str | None) -> str:
    return "" if value is None else '"' + value.replace('"', '""') + '"' if NEEDS_QUOTES.search(value) else value


def read_csv(code: str, text: str, max_cells: int) -> Iterator[tuple[int, Row]]:
    """Yield each row with its line. Spaces count only inside quotes, and lines with nothing but commas are left out."""
    start, line, first_line, cells = 0, 1, 1, list[str | None]()
    is_blank = True
    while start < len(text) or cells:
        if not (found := CELL.match(text, start)):
            raise BadSeed(code, line, 'a quoted value does not end before a comma. Write a quote inside it as "".')
        in_quotes, plain, end = found.groups()
        if in_quotes is None:
            plain = plain.strip()
            cells.append(None if plain in ("", NULL) else plain)
        else:
            cells.append(in_quotes.replace('""', '"'))
            line += in_quotes.count("\n")
        start, is_blank = found.end(), is_blank and plain == ""
        if len(cells) > max_cells:
            raise BadSeed(code, first_line, f"it has more than {max_cells:,} values.")
        if end != ",":
            if not is_blank:
                yield first_line, tuple(cells)
            cells, is_blank = [], True
            first_line = line = line + 1
