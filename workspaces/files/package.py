"""Looking into a workbook's archive before the reader, which holds a whole sheet in memory, is let at it."""

import re
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from workspaces.files.options import MEGABYTE, Unreadable

MAX_UNPACKED_BYTES = 1024 * MEGABYTE
MAX_PACKING_RATIO = 100
MAX_CELLS = 25_000_000
MAX_TEXT_BYTES = 1024 * MEGABYTE
CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*?\s)??r\s*=\s*["']([A-Za-z]+)(\d+)""")
VALUE = re.compile(rb"</(?:\w+:)?(?:v|is)>")
SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]|\Z")
SHARED_CELL = re.compile(rb"""t=["']s["'][^<]*+<(?:\w+:)?v>(\d{1,9})<""")
UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?:(?! t="str")[^>/])*+><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>',
)


def check_packing(path: Path, name: str) -> None:
    with ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > min(MAX_UNPACKED_BYTES, max(16 * MEGABYTE, MAX_PACKING_RATIO * path.stat().st_size)):
            raise Unreadable(
                f"{name} unpacks to {unpacked // MEGABYTE:,} MB. The limit is {MAX_PACKING_RATIO} times a workbook's "
                f"size, and {MAX_UNPACKED_BYTES // MEGABYTE:,} MB. Save the sheet as CSV."
            )
        # Sizes can lie. Unpacking stops at the stated size, and the checksum then fails.
        if damaged := archive.testzip():
            raise Unreadable(f"{name} is damaged in its part {damaged}. Save it again.")


def check_sheet(path: Path, name: str, sheet: str) -> bool:
    """Returns whether the sheet holds any value."""
    height = width = 0
    has_values = False
    with ZipFile(path) as archive:
        for block in _blocks(archive, _part_of(archive, sheet)):
            has_values = has_values or bool(VALUE.search(block))
            if cells := CELL.findall(block):
                letters, numbers = map(set, zip(*cells, strict=True))
                width, height = max(width, *map(_column_number, letters)), max(height, *map(int, numbers))
            if width * height > MAX_CELLS:
                raise Unreadable(
                    f"The sheet {sheet} of {name} reaches row {height:,} and column {width:,}. The limit is "
                    f"{MAX_CELLS:,} cells. Delete stray cells far from the table, or save the sheet as CSV."
                )
            if b"<f" in block and (formula := UNCALCULATED.search(block)):
                raise Unreadable(
                    f"{name}, sheet {sheet}, cell {formula[1].decode()}: the formula has no saved result. "
                    "Open the workbook in a spreadsheet program and save it again."
                )
    return has_values


def check_text(path: Path, name: str, sheet: str) -> None:
    """A workbook stores a text once, however many cells show it. The reader copies it into each."""
    with ZipFile(path) as archive:
        shared = b"".join(archive.read(part) for part in archive.namelist() if part.lower() == "xl/sharedstrings.xml")
        starts = (found.start() for found in SHARED_TEXT.finditer(shared))
        sizes = array("q", (end - start for start, end in pairwise(starts)))
        if max(sizes, default=0) * MAX_CELLS <= MAX_TEXT_BYTES:
            return
        total = 0
        for block in _blocks(archive, _part_of(archive, sheet), overlap=0):
            total += sum(map(sizes.__getitem__, map(int, SHARED_CELL.findall(block))))
            if total > MAX_TEXT_BYTES:
                raise Unreadable(
                    f"The cells of the sheet {sheet} of {name} hold over {MAX_TEXT_BYTES // MEGABYTE:,} MB of text, "
                    "which is the limit. Save the sheet as CSV."
                )


def _part_of(archive: ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {each.get("name"): each.attrib for each in sheets}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in attributes.items()}["id"]
    targets = {
        each.get("Id"): each.attrib for each in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    return str(PurePosixPath("/xl") / targets[link]["Target"])[1:]


def _blocks(archive: ZipFile, part: str, overlap: int = 50_000) -> Iterator[bytes]:
    """By default they overlap by more than the longest formula, so that every cell is whole in one of them."""
    with archive.open(part) as file:
        tail = b""
        for block in iter(partial(file.read, MEGABYTE), b""):
            yield tail + block
            tail = block[max(0, len(block) - overlap) :]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()[:8])))
