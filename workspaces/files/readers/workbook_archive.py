"""Inspecting a workbook's archive, and copying one of its sheets for the calamine library.

Calamine is fast, but it expects Excel's own layout, treats letters in a number format as a date, trusts every saved
result and keeps a whole sheet in memory. It therefore gets a simplified copy of a sheet that is within the limits.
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

from workspaces.files.options import MEGABYTE, UnreadableFile
from workspaces.files.readers.number_formats import cell_styles
from workspaces.files.readers.worksheet import (
    FormulaResults,
    SheetSummary,
    column_number,
    fill_with_zeros,
    mark_uncalculated,
    summarize,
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
    member_name: str
    is_visible: bool


class Link(NamedTuple):
    kind: str
    member_name: str


class Totals(NamedTuple):
    """The totals row of a table. Rows count from 1, and columns from 0."""

    row: int
    columns: range


class WorkbookArchive:
    def __init__(self, archive: ZipFile, name: str) -> None:
        self.archive, self.name = archive, name
        self._check_unpacked_size()
        self.members = {_normalize(member.filename): member for member in archive.infolist()}
        self.book_member = next(self._linked("", "officeDocument"), "xl/workbook.xml")
        self.book = fromstring(self._read(self.book_member))
        links = self._links(self.book_member)
        self.sheets = []
        for each in self.book.iterfind("{*}sheets/{*}sheet"):
            link = links.get({key.rpartition("}")[2]: value for key, value in each.items()}.get("id", ""))
            if link and link.kind == "worksheet":
                self.sheets.append(
                    Sheet(each.attrib["name"], link.member_name, each.get("state", "visible") == "visible")
                )

    def summarize(self, sheet: Sheet) -> SheetSummary:
        return summarize(self._blocks(sheet))

    def totals(self, sheet: Sheet) -> Iterator[Totals]:
        for member_name in self._linked(sheet.member_name, "table"):
            table = fromstring(self._read(member_name))
            if int(table.get("totalsRowCount", 0)):
                corners = re.findall(r"([A-Za-z]+)\$?(\d+)", table.attrib["ref"])
                (left, _), (right, bottom) = corners[0], corners[-1]
                yield Totals(int(bottom), range(column_number(left) - 1, column_number(right)))

    def copy(self, sheet: Sheet, found: SheetSummary, file: IO[bytes]) -> None:
        """Write a workbook that contains only this sheet."""
        shared = self._read_book_member("sharedStrings") or b"<sst></sst>"
        self._check_size(sheet, found, shared)
        styles = cell_styles(fromstring(self._read_book_member("styles") or b"<styleSheet/>"))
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
            with copy.open("xl/worksheets/sheet1.xml", "w") as sheet_file:
                for block in self._blocks(sheet):
                    sheet_file.write(fill_with_zeros(mark_uncalculated(block, results), digits))
        file.flush()

    def custom_property(self, name: str) -> str:
        """Return a custom property, or an empty string if the workbook was saved again after its creation."""
        core, custom = (next(self._linked("", f"{kind}-properties"), "") for kind in ("core", "custom"))
        if core not in self.members or custom not in self.members:
            return ""
        times = fromstring(self._read(core))
        if times.findtext("{*}created") != times.findtext("{*}modified"):
            return ""
        return fromstring(self._read(custom)).findtext(f"*[@name='{name}']/*") or ""

    def _results(self, found: SheetSummary) -> FormulaResults:
        settings = self._settings("calcPr")
        if settings.get("calcCompleted") in FALSE:
            return FormulaResults.OUTDATED
        is_manual = settings.get("calcMode") == "manual" and settings.get("calcOnSave") in FALSE
        if found.asks_to_calculate or is_manual or settings.get("fullCalcOnLoad") in TRUE:
            return FormulaResults.UNVERIFIED
        return FormulaResults.CALCULATED

    def _settings(self, tag: str) -> Element:
        return next(self.book.iterfind(f"{{*}}{tag}"), Element(tag))

    def _check_unpacked_size(self) -> None:
        """Refuse an archive that unpacks to too much data. A member that understates its size fails its checksum."""
        unpacked = sum(member.file_size for member in self.archive.infolist())
        packed = Path(self.archive.filename or "").stat().st_size
        if unpacked > min(MAX_UNPACKED_BYTES, max(16 * MEGABYTE, MAX_PACKING_RATIO * packed)):
            raise UnreadableFile(
                f"{self.name} unpacks to {unpacked // MEGABYTE:,} MB. The limit is {MAX_PACKING_RATIO} times a "
                f"workbook's size, and {MAX_UNPACKED_BYTES // MEGABYTE:,} MB. Save the sheet as CSV."
            )

    def _check_size(self, sheet: Sheet, found: SheetSummary, shared: bytes) -> None:
        if found.width * found.height > MAX_CELLS:
            raise UnreadableFile(
                f"The sheet {sheet.name} of {self.name} reaches row {found.height:,} and column {found.width:,}. The "
                f"limit is {MAX_CELLS:,} cells. Delete stray cells far from the table, or save the sheet as CSV."
            )
        # A workbook stores a shared text once, but calamine copies it into every cell that shows it.
        starts = (text.start() for text in SHARED_TEXT.finditer(shared))
        sizes = array("q", (end - start for start, end in pairwise(starts)))
        if max(sizes, default=0) * MAX_CELLS <= MAX_TEXT_BYTES:
            return
        if (
            sum(sizes[int(each)] for block in self._blocks(sheet) for each in SHARED_CELL.findall(block))
            > MAX_TEXT_BYTES
        ):
            raise UnreadableFile(
                f"The cells of the sheet {sheet.name} of {self.name} contain over {MAX_TEXT_BYTES // MEGABYTE:,} MB of "
                "text, which is the limit. Save the sheet as CSV."
            )

    def _read(self, member_name: str) -> bytes:
        return self.archive.read(self.members[member_name])

    def _blocks(self, sheet: Sheet) -> Iterator[bytes]:
        with self.archive.open(self.members[sheet.member_name]) as file:
            yield from whole_rows(file)

    def _read_book_member(self, kind: str) -> bytes:
        member_name = next(self._linked(self.book_member, kind), _normalize(f"xl/{kind}.xml"))
        return self._read(member_name) if member_name in self.members else b""

    def _linked(self, member_name: str, kind: str) -> Iterator[str]:
        return (link.member_name for link in self._links(member_name).values() if link.kind == kind)

    def _links(self, member_name: str) -> dict[str, Link]:
        """Return a member's relationships by id. A type's last word is the same in strict and transitional OOXML."""
        folder, name = posixpath.split(member_name)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            each.attrib["Id"]: Link(each.get("Type", "").rpartition("/")[2], _normalize(each.attrib["Target"], folder))
            for each in (fromstring(self._read(listing)) if listing in self.members else ())
        }


def _normalize(member_name: str, folder: str = "") -> str:
    return posixpath.normpath(posixpath.join("/", folder, unquote(member_name).replace("\\", "/"))).lstrip("/").lower()


def _relationship(kind: str, target: str) -> str:
    return f'<Relationships><Relationship Id="rId1" Type="{RELATIONS}/{kind}" Target="{target}"/></Relationships>'
