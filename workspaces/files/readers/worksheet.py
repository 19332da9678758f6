"""Reading and adjusting the details of a worksheet's XML that calamine does not report."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import IO

from workspaces.files.options import MEGABYTE

NOT_CALCULATED = "#DATA!"
"""Calamine's text for #GETTING_DATA, the error that a spreadsheet shows while a result is pending."""
CELL_REFERENCE = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)??r\s*=\s*["']([A-Za-z]+)(\d+)[^>]*+(?<!/)>""")
CONTENT = re.compile(rb"</(?:\w+:)?(?:v|is|f)>")
HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row\s[^>]*\bhidden=["'](?:1|true)""")
RECALCULATE = re.compile(rb"""sheetCalcPr\s[^>]*fullCalcOnLoad=["'](?:1|true)""")
FORMULA_CELL = re.compile(rb"<((?:\w+:)?)c((?:\s[^>]*+)?)(?<!/)>\s*<\1f[\s/>](.*?)</\1c>", re.DOTALL)
RESULT = re.compile(rb"<(?:\w+:)?(?:v|is)(?:\s[^>]*?)?(?:/>|>(.*)</)", re.DOTALL)
CELL_TYPE = re.compile(rb"""\st\s*=\s*["'](\w*)["']""")


class FormulaResults(Enum):
    """The state of the saved formula results, according to the workbook."""

    CALCULATED = auto()
    UNVERIFIED = auto()
    """The program that wrote the file cannot calculate. Such programs save 0 unless they are given a result."""
    OUTDATED = auto()


@dataclass
class SheetSummary:
    has_content: bool = False
    height: int = 0
    width: int = 0
    hidden_rows: int = 0
    asks_to_calculate: bool = False


def summarize(blocks: Iterable[bytes]) -> SheetSummary:
    found = SheetSummary()
    for block in blocks:
        found.has_content = found.has_content or bool(CONTENT.search(block))
        if references := CELL_REFERENCE.findall(block):
            letters, numbers = map(set, zip(*references, strict=True))
            found.width = max(found.width, *(column_number(each.decode()) for each in letters))
            found.height = max(found.height, *map(int, numbers))
        if b"hidden" in block:
            found.hidden_rows += len(HIDDEN_ROW.findall(block))
        found.asks_to_calculate |= bool(RECALCULATE.search(block))
    return found


def whole_rows(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the XML in blocks that do not split a row."""
    pending: list[bytes] = []
    for block in iter(partial(file.read, MEGABYTE), b""):
        if (end := max(block.rfind(b"</row>"), block.rfind(b":row>"))) >= 0:
            yield b"".join([*pending, block[:end]])
            pending, block = [], block[end:]
        pending.append(block)
    yield b"".join(pending)


def mark_uncalculated(block: bytes, results: FormulaResults) -> bytes:
    """Turn each formula that has no real result into the error NOT_CALCULATED."""

    def mark(cell: re.Match[bytes]) -> bytes:
        prefix, attributes, content = cell.groups()
        if _is_calculated(attributes, content, results):
            return cell[0]
        return _cell(prefix, attributes, b"e", b"#GETTING_DATA")

    return FORMULA_CELL.sub(mark, block) if b"<f" in block or b":f" in block else block


def _is_calculated(attributes: bytes, content: bytes, results: FormulaResults) -> bool:
    if results is FormulaResults.OUTDATED or not (result := RESULT.search(content)):
        return False
    kind, value = found[1] if (found := CELL_TYPE.search(attributes)) else b"n", (result[1] or b"").strip()
    if kind == b"n":
        return bool(value.strip(b"0.") if results is FormulaResults.UNVERIFIED else value)
    return bool(value) or kind in (b"str", b"inlineStr")


def fill_with_zeros(block: bytes, digits: Mapping[int, int]) -> bytes:
    """Turn a whole number that is shown with leading zeros into that text. `digits` maps styles to widths."""

    def fill(cell: re.Match[bytes]) -> bytes:
        prefix, attributes, style, number = cell.groups()
        is_number = not (kind := CELL_TYPE.search(attributes)) or kind[1] == b"n"
        return _cell(prefix, attributes, b"str", number.zfill(digits[int(style)])) if is_number else cell[0]

    if not digits:
        return block
    styles = "|".join(map(str, digits)).encode()
    start = rb"""<((?:\w+:)?)c((?=[^>]*\ss=["'](%b)["'])[^>]*+)(?<!/)>""" % styles
    formula = rb"(?:<\1f\b[^>]*+(?:(?<=/)>|>[^<]*</\1f>))?"
    return re.sub(start + rb"\s*" + formula + rb"\s*<\1v>(\d+)(?:\.0)?</\1v>\s*</\1c>", fill, block)


def _cell(prefix: bytes, attributes: bytes, kind: bytes, value: bytes) -> bytes:
    others = CELL_TYPE.sub(b"", attributes)
    return b'<%bc%b t="%b"><%bv>%b</%bv></%bc>' % (prefix, others, kind, prefix, value, prefix, prefix)


def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8])))
