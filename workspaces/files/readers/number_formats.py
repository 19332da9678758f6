"""Interpreting a workbook's number formats. A date is stored as a number with a date format."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

GENERAL, DATE, DURATION = 0, 22, 46
"""The ids of built-in formats."""
BUILT_IN = {
    **dict.fromkeys([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59), *range(71, 82)], "yyyy-mm-dd"),
    **dict.fromkeys([DURATION, 79], "[h]:mm:ss"),
}
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]', re.IGNORECASE)
DIGIT = re.compile(r"[0#?@]|general")


class Style(NamedTuple):
    format_id: int
    digits: int = 0
    """The width to which the format pads whole numbers with zeros, as for postcodes and account numbers."""


def cell_styles(stylesheet: Element) -> list[Style]:
    """Return the styles in the order in which cells refer to them."""
    custom = stylesheet.iterfind("{*}numFmts/{*}numFmt")
    codes = BUILT_IN | {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in custom}
    return [style_of(codes.get(int(each.get("numFmtId", 0)), "")) for each in stylesheet.iterfind("{*}cellXfs/{*}xf")]


def style_of(code: str) -> Style:
    """Classify a number format. A digit placeholder marks a number, so the H of `CHF #,##0` is not an hour."""
    if re.fullmatch("0{2,}", code):
        return Style(GENERAL, len(code))
    section = next(filter(None, LITERAL.sub("", code).lower().split(";")), "")
    section = re.sub(r"(?<=s)(\]?)[.,]0+", r"\1", section) if ":" in section or "ss" in section else section
    if (DIGIT.search(section) and "yy" not in section) or not re.search("[dmyhs]", section):
        return Style(GENERAL)
    return Style(DURATION if "[" in section else DATE)
