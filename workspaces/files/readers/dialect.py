"""Detecting a text file's layout: its separator, the spaces around the separator, and its header."""

import csv
import io
import re
from collections.abc import Collection
from typing import NamedTuple

from workspaces.files.options import MEGABYTE, ReadOptions, UnreadableFile
from workspaces.files.parsing.number_parsing import read_number
from workspaces.files.readers.encoding import not_text_error
from workspaces.files.readers.header import Header, Row, guess_header, sample_of, used_width
from workspaces.utilities.option_names import option

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
SEPARATOR_LINE = re.compile(r'\ufeff?"?sep=(.)"?\s*')
CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
QUOTED = r'"(?:[^"]++|"")*+'
MAX_ROW_CHARACTERS = 16 * MEGABYTE

csv.field_size_limit(MAX_ROW_CHARACTERS)


class Dialect(NamedTuple):
    separator: str
    space_after: bool = False
    """Whether a space follows every separator. Such a space is not part of the value."""
    space_before: bool = False

    def unpadded(self, text: str) -> str:
        """Remove the spaces around separators from complete lines. The last quote may still be open."""
        if not self.space_after:
            return text
        mark = re.escape(self.separator)
        start_of_cell = rf'(?<![^{mark}\r\n])(?:(?<={mark}) *+)?({QUOTED}"?)?'
        return re.sub(start_of_cell + rf"|(?<! ) ++(?={mark})" * self.space_before, r"\1", text)


class Layout(NamedTuple):
    dialect: Dialect
    rows: list[Row]
    header: Header

    @property
    def width(self) -> int:
        return len(self.rows[self.header.position]) if self.header.position < len(self.rows) else 0

    @property
    def score(self) -> tuple[int, bool, float, bool, int, float]:
        """Return a sort key that is higher for a more plausible layout."""
        below = [row for row in self.rows[self.header.position :] if used_width(row)]
        regular = sum(len(row) == self.width for row in below) / max(len(below), 1)
        if self.width > 1:
            is_table = regular > 0.5 or not self.header.position
        else:
            is_table = len(below) > 1 and regular == 1 and all(read_number(row[0].strip()) for row in below[1:])
        is_sure = not self.header.doubt
        return (
            self.header.known,
            is_table and is_sure,
            regular * (self.width > 1),
            is_sure,
            -self.header.position,
            regular,
        )


def find_layout(lines: list[str], name: str, options: ReadOptions, expected: Collection[str]) -> Layout:
    if CONTROL.search(lines[0].replace(options.separator, "")):
        raise not_text_error(name)
    if declared := SEPARATOR_LINE.fullmatch(lines[0]):
        lines = ["\n", *lines[1:]]
    given = options.separator or (declared[1] if declared else "")
    if len(given) > 1 or not given.isascii() or given in ('"', "\n", "\r", "\0"):
        raise UnreadableFile(f"{given!r} cannot be a separator. Use one character, or the word tab.", "separator")
    layouts = [_layout(lines, separator, options, expected) for separator in given or SEPARATORS]
    best, *others = sorted(layouts, key=lambda layout: layout.score, reverse=True)
    if others and best.width > 1 and best.score[1] and others[0].score == best.score and not _is_quoted(lines, best):
        raise UnreadableFile(
            f"The columns of {name} may be separated by {SEPARATORS[best.dialect.separator]} or by "
            f"{SEPARATORS[others[0].dialect.separator]}. Choose one with {option('separator')}.",
            "separator",
        )
    return best


def _layout(lines: list[str], separator: str, options: ReadOptions, expected: Collection[str]) -> Layout:
    text, mark = "".join(lines), re.escape(separator)

    def read(dialect: Dialect) -> Layout:
        rows = sample_of(csv.reader(io.StringIO(dialect.unpadded(text), newline=""), delimiter=separator), options)
        return Layout(dialect, rows, guess_header(rows, expected, options))

    if separator != " " and f"{separator} " in text:
        spaced = read(Dialect(separator, space_after=True))
        table = re.sub(f'{QUOTED}"', "", "".join(lines[spaced.header.position : len(spaced.rows)]))
        if spaced.width > 1 and f"{separator} " in table and not re.search(rf"{mark}[^ \r\n{mark}]", table):
            return spaced if re.search(rf"[^ \r\n]{mark}", table) else read(Dialect(separator, True, True))
    return read(Dialect(separator))


def _is_quoted(lines: list[str], layout: Layout) -> bool:
    return lines[0].startswith(quoted_header(layout.rows[0], layout.dialect.separator))


def quoted_header(names: Row, separator: str = ",") -> str:
    return separator.join('"' + name.replace('"', '""') + '"' for name in names)
