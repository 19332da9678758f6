"""How a text file was saved: its encoding, its separator and where its header is."""

import csv
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from workspaces.files.header import Header, Row, guess_header, sample_of, used_width
from workspaces.files.options import MEGABYTE, ReadOptions, Unreadable, shown

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
SEPARATOR_LINE = re.compile(r'\ufeff?"?sep=(.)"?\s*')
CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
MAX_ROW_CHARACTERS = 16 * MEGABYTE
# The most common come first, and win where the text speaks for none.
LATIN = ["utf_8", "cp1252"]
OTHER_SCRIPTS = ["cp1251", "cp932", "gb18030", "cp949", "cp950", "cp1253", "cp1255", "cp1256"]
WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
WHOLE_WORD = re.compile(rb"[\x80-\xff]{3}")
# What the letters of other Latin code pages turn into. Any bytes are valid in all of them, so nothing else tells.
NOT_WESTERN = re.compile(r"\w{0,20}(?:[a-zA-Z][³¹£¥¼¾¿ºìò‚„”‡¡¢¤][a-z]|[ŸðþÝÞ]|[a-zA-Z][Žšˆ])\w{0,20}")

csv.field_size_limit(MAX_ROW_CHARACTERS)


class Layout(NamedTuple):
    separator: str
    rows: list[Row]
    header: Header

    @property
    def fit(self) -> tuple[int, bool, float, bool, int]:
        below = [row for row in self.rows[self.header.position :] if used_width(row)]
        width = len(below[0]) if below else 0
        regular = sum(len(row) == width for row in below) / max(len(below), 1)
        is_table = width > 1 and not self.header.doubt and (regular > 0.5 or not self.header.position)
        return self.header.known, is_table, regular * (width > 1), not self.header.doubt, -self.header.position


def find_encoding(path: Path, name: str) -> str:
    """Valid UTF-8 is no accident, so it wins however odd its text looks."""
    sample = _telling_bytes(path)
    known = WIDE if _is_wide(sample) else [*LATIN, *OTHER_SCRIPTS] if WHOLE_WORD.search(sample) else LATIN
    matches = from_bytes(sample, cp_isolation=known, preemptive_behaviour=False, threshold=100)
    ranked = [
        (each != "utf_8", match.chaos, known.index(each)) for match in matches for each in match.could_be_from_charset
    ]
    if not ranked:
        raise not_text(name)
    encoding = known[min(ranked)[-1]]
    if encoding == "cp1252" and (word := NOT_WESTERN.search(sample.decode("cp1252", "replace"))):
        raise Unreadable(
            f"The encoding of {name} is unclear: as cp1252 it holds {shown(word[0])}. Give --encoding, such as cp1252, "
            "cp1250 (Central European), cp1254 (Turkish) or mac_roman, or save the file as UTF-8.",
            "encoding",
        )
    return encoding


def not_text(name: str) -> Unreadable:
    return Unreadable(f"{name} is no CSV, TSV, XLSX or Parquet file. If it is text, give --encoding.", "encoding")


def _is_wide(start: bytes) -> bool:
    return start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in start[:4]


def _telling_bytes(path: Path) -> bytes:
    """The first letter beyond ASCII may stand in the last row."""
    with path.open("rb") as file:
        if _is_wide(file.peek(4)):
            return file.read(MEGABYTE)
        for block in iter(partial(file.read, MEGABYTE), b""):
            if not block.isascii():
                lines = (block + file.readline(MEGABYTE)).splitlines(keepends=True)
                return b"".join(islice((line for line in lines if not line.isascii()), 500))
    return b"ascii"


def find_layout(lines: list[str], name: str, options: ReadOptions, expected: Collection[str]) -> Layout:
    if CONTROL.search(lines[0].replace(options.separator, "")):
        raise not_text(name)
    if declared := SEPARATOR_LINE.fullmatch(lines[0]):
        lines = ["\n", *lines[1:]]
    given = options.separator or (declared[1] if declared else "")
    if len(given) > 1 or not given.isascii() or given in ('"', "\n", "\r", "\0"):
        raise Unreadable(f"{given!r} cannot be a separator. Give one character, or the word tab.", "separator")
    layouts = []
    for separator in given or SEPARATORS:
        rows = sample_of(csv.reader(lines, delimiter=separator), options)
        layouts.append(Layout(separator, rows, guess_header(rows, expected, options)))
    best, *others = sorted(layouts, key=lambda layout: layout.fit, reverse=True)
    if others and best.fit[1] and others[0].fit == best.fit and not _is_quoted(lines, best):
        raise Unreadable(
            f"The columns of {name} may be separated by {SEPARATORS[best.separator]} or by "
            f"{SEPARATORS[others[0].separator]}. Say which with --separator.",
            "separator",
        )
    return best


def _is_quoted(lines: list[str], layout: Layout) -> bool:
    return lines[0].startswith(quoted_header(layout.rows[0], layout.separator))


def quoted_header(names: Row, separator: str = ",") -> str:
    return separator.join('"' + name.replace('"', '""') + '"' for name in names)
