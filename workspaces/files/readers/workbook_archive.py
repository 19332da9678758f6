"""A workbook's archive, and a copy of one of its sheets for the reader.

The reader is fast, but it expects Excel's own layout, takes letters in a number format for a date, trusts every saved
result and holds a whole sheet in memory. So it gets a plain copy, and only of a sheet that is within the limits.
"""

import posixpath
import re
from array import array
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from workspaces.files.options import MEGABYTE, Unreadable
from workspaces.files.readers.number_formats import cell_styles
from workspaces.files.readers.worksheet import (
    Results,
    Survey,
    column_number,
    fill_with_zeros,
    mark_uncalculated,
    survey,
    whole_rows,
)

MAX_UNPACKED_BYTES = 1024 * MEGABYTE
MAX_PACKING_RATIO = 100
MAX_CELLS = 25_000_000
MAX_TEXT_BYTES = 1024 * MEGABYTE
SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]|\Z")
SHARED_CELL = re.compile(rb"""t=["']s["'][^<]*+<(?:\w+:)?v>(\d{1,9})<""")
TRUE, FALSE = ("1", "true"), ("0", "false")
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class Sheet(NamedTuple):
    name: str
    part: str
    is_visible: bool


class Link(NamedTuple):
    kind: str
    part: str


class Totals(NamedTuple):
    """The totals row of a table. Rows count from 1, and columns from 0."""

    row: int
    columns: range


class Package:
    def __init__(self, archive: ZipFile, name: str) -> None:
        self.archive, self.name = archive, name
        self._check_packing()
        self.members = {_normal(member.filename): member for member in archive.infolist()}
        self.book_part = next(self._linked("", "officeDocument"), "xl/workbook.xml")
        self.book = fromstring(self._read(self.book_part))
        links = self._links(self.book_part)
        self.sheets = []
        for each in self.book.iterfind("{*}sheets/{*}sheet"):
            link = links.get({key.rpartition("}")[2]: value for key, value in each.items()}.get("id", ""))
            if link and link.kind == "worksheet":
                self.sheets.append(Sheet(each.attrib["name"], link.part, each.get("state", "visible") == "visible"))

    def survey(self, sheet: Sheet) -> Survey:
        return survey(self._blocks(sheet))

    def totals(self, sheet: Sheet) -> Iterator[Totals]:
        for part in self._linked(sheet.part, "table"):
            table = fromstring(self._read(part))
            if int(table.get("totalsRowCount", 0)):
                corners = re.findall(r"([A-Za-z]+)\$?(\d+)", table.attrib["ref"])
                (left, _), (right, bottom) = corners[0], corners[-1]
                yield Totals(int(bottom), range(column_number(left) - 1, column_number(right)))

    def copy(self, sheet: Sheet, found: Survey, file: IO[bytes]) -> None:
        """Writes a workbook that has only this sheet."""
        shared = self._book_part("sharedStrings") or b"<sst></sst>"
        self._check_size(sheet, found, shared)
        styles = cell_styles(fromstring(self._book_part("styles") or b"<styleSheet/>"))
        digits = {number: style.digits for number, style in enumerate(styles) if style.digits}
        formats = "".join(f'<xf numFmtId="{style.format_id}"/>' for style in styles)
        is_1904 = self._settings("workbookPr").get("date1904") in TRUE
        results = self._results(found)
        with ZipFile(file, "w") as copy:
            copy.writestr("_rels/.rels", _relationship("officeDocument", "xl/workbook.xml"))
            copy.writestr("xl/_rels/workbook.xml.rels", _relationship("worksheet", "worksheets/sheet1.xml"))
            copy.writestr(
                "xl/workbook.xml",
                f'<workbook xmlns:r="{RELATIONS}"><workbookPr date1904="{is_1904:d}"/>'
                '<sheets><sheet name="Sheet" sheetId="1" r:id="rId1"/></sheets></workbook>',
            )
            copy.writestr("xl/styles.xml", f"<styleSheet><cellXfs>{formats}</cellXfs></styleSheet>")
            copy.writestr("xl/sharedStrings.xml", shared)
            with copy.open("xl/worksheets/sheet1.xml", "w") as part:
                for block in self._blocks(sheet):
                    part.write(fill_with_zeros(mark_uncalculated(block, results), digits))
        file.flush()

    def own_property(self, name: str) -> str:
        """A custom property, unless the workbook has been saved again since it was created."""
        core, custom = (next(self._linked("", f"{kind}-properties"), "") for kind in ("core", "custom"))
        if core not in self.members or custom not in self.members:
            return ""
        times = fromstring(self._read(core))
        if times.findtext("{*}created") != times.findtext("{*}modified"):
            return ""
        return fromstring(self._read(custom)).findtext(f"*[@name='{name}']/*") or ""

    def _results(self, found: Survey) -> Results:
        settings = self._settings("calcPr")
        if settings.get("calcCompleted") in FALSE:
            return Results.OUTDATED
        is_manual = settings.get("calcMode") == "manual" and settings.get("calcOnSave") in FALSE
        if found.asks_to_calculate or is_manual or settings.get("fullCalcOnLoad") in TRUE:
            return Results.UNVERIFIED
        return Results.CALCULATED

    def _settings(self, tag: str) -> Element:
        return next(self.book.iterfind(f"{{*}}{tag}"), Element(tag))

    def _check_packing(self) -> None:
        """Sizes can lie, but unpacking stops at the stated size, and the checksum then fails."""
        unpacked = sum(member.file_size for member in self.archive.infolist())
        packed = Path(self.archive.filename or "").stat().st_size
        if unpacked > min(MAX_UNPACKED_BYTES, max(16 * MEGABYTE, MAX_PACKING_RATIO * packed)):
            raise Unreadable(
                f"{self.name} unpacks to {unpacked // MEGABYTE:,} MB. The limit is {MAX_PACKING_RATIO} times a "
                f"workbook's size, and {MAX_UNPACKED_BYTES // MEGABYTE:,} MB. Save the sheet as CSV."
            )

    def _check_size(self, sheet: Sheet, found: Survey, shared: bytes) -> None:
        if found.width * found.height > MAX_CELLS:
            raise Unreadable(
                f"The sheet {sheet.name} of {self.name} reaches row {found.height:,} and column {found.width:,}. The "
                f"limit is {MAX_CELLS:,} cells. Delete stray cells far from the table, or save the sheet as CSV."
            )
        # A workbook stores a text once, however many cells show it. The reader copies it into each.
        starts = (text.start() for text in SHARED_TEXT.finditer(shared))
        sizes = array("q", (end - start for start, end in pairwise(starts)))
        if max(sizes, default=0) * MAX_CELLS <= MAX_TEXT_BYTES:
            return
        if (
            sum(sizes[int(each)] for block in self._blocks(sheet) for each in SHARED_CELL.findall(block))
            > MAX_TEXT_BYTES
        ):
            raise Unreadable(
                f"The cells of the sheet {sheet.name} of {self.name} hold over {MAX_TEXT_BYTES // MEGABYTE:,} MB of "
                "text, which is the limit. Save the sheet as CSV."
            )

    def _read(self, part: str) -> bytes:
        return self.archive.read(self.members[part])

    def _blocks(self, sheet: Sheet) -> Iterator[bytes]:
        with self.archive.open(self.members[sheet.part]) as file:
            yield from whole_rows(file)

    def _book_part(self, kind: str) -> bytes:
        part = next(self._linked(self.book_part, kind), _normal(f"xl/{kind}.xml"))
        return self._read(part) if part in self.members else b""

    def _linked(self, part: str, kind: str) -> Iterator[str]:
        return (link.part for link in self._links(part).values() if link.kind == kind)

    def _links(self, part: str) -> dict[str, Link]:
        """By id. A type's last word is the same in strict and transitional OOXML."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            each.attrib["Id"]: Link(each.get("Type", "").rpartition("/")[2], _normal(each.attrib["Target"], folder))
            for each in (fromstring(self._read(listing)) if listing in self.members else ())
        }


def _normal(part: str, folder: str = "") -> str:
    return posixpath.normpath(posixpath.join("/", folder, unquote(part).replace("\\", "/"))).lstrip("/").lower()


def _relationship(kind: str, target: str) -> str:
    return f'<Relationships><Relationship Id="rId1" Type="{RELATIONS}/{kind}" Target="{target}"/></Relationships>'
