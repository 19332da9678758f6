"""The rules by which each column type parses text and formats it for PostgreSQL."""

import json
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.files.options import DATE_ORDERS, DECIMALS
from workspaces.files.parsing.date_parsing import ParsedTime, parse_time
from workspaces.files.parsing.number_parsing import currency_of, read_number
from workspaces.utilities.option_names import option

ISO_DATE = r"[1-9]\d{3}-\d\d-\d\d"
ISO_TIMESTAMP = rf"{ISO_DATE}[ T]\d\d:\d\d:\d\d(\.\d{{1,6}})?"
ISO_FORMATS = {
    "date": (ISO_DATE, pa.date32()),
    "timestamp": (ISO_TIMESTAMP, pa.timestamp("us")),
    "timestamptz": (rf"{ISO_TIMESTAMP}(Z|[-+](0\d|1[0-4])(:?\d\d)?)", pa.timestamp("us", "UTC")),
}
BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "wahr", "ja", "vrai", "oui", "vero", "verdadero"), "true"),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "falsch", "nein", "faux", "non", "falso"), "false"),
}


class InvalidValue(Exception):
    """A value that its column cannot store. The message follows the value: `is not a whole number`."""

    def __init__(self, problem: str, option: str = "") -> None:
        super().__init__(problem)
        self.option = option


def matching(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


class ColumnType:
    """A parser for one type. A convention is a decimal mark or a date order."""

    noun = ""
    option = ""
    """The option that chooses among the conventions."""
    conventions: tuple[str, ...] = ("",)
    evidence_pattern = ""
    """A pattern for the texts that may show which convention a column follows."""

    def is_canonical(self, texts: pa.Array, conventions: set[str]) -> pa.Array:
        """Return a mask of the texts that PostgreSQL reads correctly without conversion."""
        return pa.repeat(False, len(texts))

    def convert_common(self, texts: pa.Array, conventions: set[str]) -> pa.Array:
        """Convert the most common other formats in bulk. Return NULL for texts that need `read`."""
        return pa.nulls(len(texts), pa.string())

    def read(self, text: str) -> dict[str, Any]:
        """Return the text's value under each convention that can parse it."""
        raise NotImplementedError

    def write(self, meaning: Any, text: str) -> str:
        return str(meaning)


class Boolean(ColumnType):
    noun = "a true or false value"

    def read(self, text: str) -> dict[str, Any]:
        return {"": BOOLEAN_WORDS[text.lower()]} if text.lower() in BOOLEAN_WORDS else {}


class Json(ColumnType):
    noun = "JSON that PostgreSQL can store"

    def read(self, text: str) -> dict[str, Any]:
        try:
            value = json.loads(text, parse_constant=int, parse_int=str, parse_float=str)
            if "\\u" in text:
                json.dumps(value, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            return {}
        return {} if "\\u0000" in text.replace("\\\\", "") else {"": text}


class Number(ColumnType):
    noun, option, conventions, evidence_pattern = "a number", "decimal", DECIMALS, "[.,]"

    def __init__(self, column_type: str) -> None:
        self.type, self.currency = column_type, ""
        self.bits = {"integer": 32, "bigint": 64}.get(column_type)
        sized = re.fullmatch(r"numeric\((\d+),(\d+)\)", column_type)
        self.places = 0 if self.bits else int(sized[2]) if sized else None
        self.digits = int(sized[1]) - int(sized[2]) if sized else None

    def is_canonical(self, texts: pa.Array, conventions: set[str]) -> pa.Array:
        digits = {32: 9, 64: 18, None: 30 if self.digits is None else min(self.digits, 30)}[self.bits]
        places = min(30, 30 if self.places is None else self.places) if conventions == {"."} else 0
        whole = rf"-?\d{{1,{digits}}}" if digits else "-?0"
        return matching(texts, whole + (rf"(\.\d{{1,{places}}})?" if places else ""))

    def convert_common(self, texts: pa.Array, conventions: set[str]) -> pa.Array:
        if len(conventions) > 1:
            return super().convert_common(texts, conventions)
        decimal, grouping = (".", ",") if "." in conventions else (",", ".")
        is_usual = matching(texts, rf"-?(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{decimal}]\d+)?")
        bare = pc.replace_substring(pc.replace_substring(texts, grouping, ""), decimal, ".")
        return pc.if_else(pc.and_(is_usual, self.is_canonical(bare, {"."})), bare, None)

    def read(self, text: str) -> dict[str, Any]:
        return {mark: str(value) for mark, value in read_number(text).items()}

    def write(self, meaning: str, text: str) -> str:
        value = Decimal(meaning)
        if currency := currency_of(text):
            if self.currency not in ("", currency):
                raise InvalidValue(
                    f"is in another currency than the {self.currency} above it. Put the currency in its own column."
                )
            self.currency = currency
        if not value.is_finite():
            if self.bits or (self.digits is not None and value.is_infinite()):
                raise InvalidValue(
                    f"does not fit {self.type}. If it means a missing value, use {option('null', text)}.", "null"
                )
            return meaning
        if self.type == "double":
            if math.isinf(float(value)) or (value and not float(value)):
                raise InvalidValue("is out of the range of double. Use a numeric column.")
            return meaning
        return self._format_exact(value)

    def _format_exact(self, value: Decimal) -> str:
        written = f"{value:f}"
        whole, _, fraction = written.partition(".")
        if self.places is not None and len(fraction.rstrip("0")) > self.places:
            problem = "is not a whole number" if self.bits else f"would be rounded by {self.type}"
            raise InvalidValue(f"{problem}. Correct it, or give the column a type that can store it.")
        too_long = self.digits is not None and len(whole.lstrip("-0")) > self.digits
        if too_long or (self.bits and not -(2 ** (self.bits - 1)) <= value < 2 ** (self.bits - 1)):
            raise InvalidValue(
                f"is too large for {self.type}. Correct it, or give the column a type that can store it."
            )
        return whole if self.bits else written


class Time(ColumnType):
    option, conventions, evidence_pattern = "date_order", DATE_ORDERS, r"^\s*\d\d?[-/.]\s?\d"

    def __init__(self, column_type: str, zone: ZoneInfo) -> None:
        self.type, self.zone = column_type, zone
        self.noun = "a date" if column_type == "date" else "a date and time"

    def is_canonical(self, texts: pa.Array, conventions: set[str]) -> pa.Array:
        return matches_iso(texts, self.type)

    def convert_common(self, texts: pa.Array, conventions: set[str]) -> pa.Array:
        if self.type == "timestamptz":
            # Arrow knows clock changes up to 2037, and raises for a time that they make ambiguous.
            is_usual = pc.and_(matches_iso(texts, "timestamp"), matching(texts, r"(19[7-9]|20[0-2]).*"))
            with suppress(pa.ArrowInvalid):
                local = pc.assume_timezone(pc.if_else(is_usual, texts, None).cast(pa.timestamp("us")), self.zone.key)
                return pc.binary_join_element_wise(local.cast(pa.timestamp("us")).cast(pa.string()), "Z", "")
        return super().convert_common(texts, conventions)

    def read(self, text: str) -> dict[str, Any]:
        # Exports contain these PostgreSQL formats.
        if re.fullmatch(r"-?infinity|\d{4}-\d\d-\d\d[ \d:.+-]* BC|\d{5}-\d\d-\d\d[ \d:.+-]*", text):
            return dict.fromkeys(DATE_ORDERS, text)
        return parse_time(text)

    def write(self, meaning: ParsedTime | str, text: str) -> str:
        if isinstance(meaning, str):
            return meaning
        if not meaning.has_century:
            raise InvalidValue("may be in either of two centuries. Save the years with four digits.")
        value = meaning.value
        if value.tzinfo and self.type != "timestamptz":
            try:
                value = value.astimezone(self.zone).replace(tzinfo=None)
            except OverflowError:
                raise InvalidValue(
                    f"is outside the years 1 to 9999 in {self.zone.key}. Use a timestamptz column."
                ) from None
        if self.type == "date":
            if value.time() != datetime.min.time():
                raise InvalidValue("has a time of day, which a date would lose. Correct it, or use a timestamp column.")
            return value.date().isoformat()
        return (value if self.type == "timestamp" or value.tzinfo else self._in_zone(value)).isoformat(" ")

    def _in_zone(self, value: datetime) -> datetime:
        first, second = (value.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1))
        if first.utcoffset() != second.utcoffset():
            problem = "occurs twice" if first.astimezone(UTC) < second.astimezone(UTC) else "does not exist"
            raise InvalidValue(
                f"{problem} in {self.zone.key}, where the clocks change. "
                f"Add its offset, or set the file's time zone with {option('timezone')}.",
                "timezone",
            )
        return first


def matches_iso(texts: pa.Array, column_type: str) -> pa.Array:
    pattern, arrow_type = ISO_FORMATS[column_type]
    mask = matching(texts, pattern)
    try:
        texts.filter(mask).cast(arrow_type)
    except pa.ArrowInvalid:
        return pa.repeat(False, len(texts))
    return mask


def column_type_of(column_type: str, zone: ZoneInfo) -> ColumnType | None:
    """Return the parser for a column type, or None for text, which needs no conversion."""
    if column_type in ISO_FORMATS:
        return Time(column_type, zone)
    others = {"text": None, "boolean": Boolean(), "jsonb": Json()}
    return others[column_type] if column_type in others else Number(column_type)
