"""Turning one column's cells into PostgreSQL's text for its type."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.files.options import shown
from workspaces.files.parsing.cells import Batch, Source, first_true
from workspaces.files.parsing.column_types import ColumnType, Number, UnfitValue, column_type_of
from workspaces.files.parsing.date_parsing import ParsedTime

Settle = Callable[["Column", str], None]
"""Narrows the column's conventions, from the rest of the file, when this text can mean several things."""
LEADING_ZERO = r"^[^\w.,]*0\d"


def distinct(texts: pa.Array) -> pa.Array:
    """In order of appearance. Work is done once for each, which is what makes loading fast."""
    return texts.unique().drop_null()


class Column:
    def __init__(self, source: Source, index: int, name: str, column_type: str, zone: ZoneInfo) -> None:
        self.source, self.index, self.name, self.type = source, index, name, column_type
        self.header = source.label(index)
        self.kind = column_type_of(column_type, zone)
        given = getattr(source.options, self.kind.option, "") if self.kind else ""
        self.conventions = {given} if given else set(self.kind.conventions if self.kind else ())
        """Those that are still possible: decimal marks, or orders of day and month."""
        self.reason = f"{flag(self.kind)} {given}" if self.kind and given else ""
        """What ruled the others out."""
        self.notes: dict[str, str] = {}
        """By topic, what was guessed or dropped."""

    def convert(self, batch: Batch, settle: Settle) -> pa.Array:
        texts = batch.columns[self.index]
        if self.kind is None:
            if holds(texts, b"\0") and (faulty := pc.match_substring(texts, "\0")).true_count:
                row = batch.rows[first_true(faulty)].as_py()
                raise self.source.fault(row, "PostgreSQL's text cannot hold the character NUL.", self.header)
            return texts
        if (numbers := batch.numbers.get(self.index)) is None or self.kind.option != "decimal":
            written = self._convert(self.kind, texts, batch, settle)
            return pc.replace_substring_regex(written, r"^(-?)0+(\d)", r"\1\2") if "zeros" in self.notes else written
        stored = self._convert(self.kind, pc.if_else(numbers, texts, None), batch, None)
        return pc.coalesce(stored, self._convert(self.kind, self.typed(batch), batch, settle))

    def typed(self, batch: Batch) -> pa.Array:
        """The cells that the file holds as text, and so in somebody's spelling."""
        numbers = batch.numbers.get(self.index)
        return batch.columns[self.index] if numbers is None else pc.if_else(numbers, None, batch.columns[self.index])

    def narrow(self, text: str, readings: dict[str, Any]) -> None:
        if (remaining := self.conventions & readings.keys()) and remaining != self.conventions:
            self.conventions, self.reason = remaining, f"{shown(text)} in the same column"

    def _convert(self, kind: ColumnType, texts: pa.Array, batch: Batch, settle: Settle | None) -> pa.Array:
        """Without `settle` the cells are stored numbers."""
        values = distinct(texts)
        conventions = self.conventions if settle else {"."}
        if isinstance(kind, Number) and "zeros" not in self.notes:
            self._note_zeros(values)
        ready = kind.ready(values, conventions)
        if not ready.false_count:
            return texts
        odd, written = values.filter(pc.invert(ready)), []
        respelled = kind.respell(odd, conventions)
        for scalar in odd.filter(respelled.is_null()):
            text = scalar.as_py()
            try:
                written.append(self._write(kind, text.strip(), settle))
            except UnfitValue as unfit:
                row = batch.rows[pc.index(texts, text).as_py()].as_py()
                raise self.source.fault(row, f"{shown(text)} {unfit}", self.header, unfit.option) from None
            if settle and conventions != self.conventions:
                return self._convert(kind, texts, batch, settle)
        respelled = pc.replace_with_mask(respelled, respelled.is_null(), pa.array(written, pa.string()))
        positions = pc.index_in(texts, odd)
        return pc.if_else(positions.is_valid(), respelled.take(positions), texts)

    def _note_zeros(self, values: pa.Array) -> None:
        if (padded := pc.match_substring_regex(values, LEADING_ZERO)).true_count:
            example = shown(values[first_true(padded)].as_py())
            self.notes["zeros"] = f"leading zeros were dropped, as in {example}. A text column would keep them."

    def _write(self, kind: ColumnType, text: str, settle: Settle | None) -> str | None:
        null = self.source.options.null
        if text in ("", null) or text.lower() == null.lower() == "nan":
            return None
        if not (readings := kind.read(text)):
            advice = "Mend it, or give it as --null if it stands for a missing value."
            raise UnfitValue(f"is no {kind.noun}. {advice}", "null")
        if isinstance(kind, Number):
            self._require_finite(readings)
        if not settle:
            return kind.write(self._without_noise(readings["."], kind), text)
        self.narrow(text, readings)
        if len(self._meanings(readings)) > 1:
            settle(self, text)
        meanings = self._meanings(readings)
        if not meanings:
            raise UnfitValue(f"does not agree with {self.reason}. Write the column in one way.", kind.option)
        if len(meanings) > 1:
            choices = [
                f"{spelled(readings[each])} ({flag(kind)} {each})" for each in sorted(self.conventions & set(readings))
            ]
            raise UnfitValue(f"is ambiguous. Say whether it is {' or '.join(choices)}.", kind.option)
        meaning = meanings.pop()
        if isinstance(meaning, ParsedTime) and f"{meaning.value.year:04}" not in text:
            self.notes.setdefault(
                "century", f"years have two digits, and {shown(text)} was read as {spelled(meaning)}."
            )
        return kind.write(meaning, text)

    def _require_finite(self, readings: dict[str, str]) -> None:
        """PostgreSQL's numeric can hold NaN, but one such amount makes every total NaN."""
        if self.type != "double" and not self.source.is_export and not Decimal(readings.get(".", 0)).is_finite():
            raise UnfitValue(
                "is not an amount. Correct it, or give it as --null if it stands for a missing value.", "null"
            )

    def _without_noise(self, number: str, kind: ColumnType) -> str:
        """A binary number that uses all its digits to miss the column's scale by a hair stands for the round value."""
        value, places = Decimal(number), kind.places if isinstance(kind, Number) else None
        if places is None or self.index not in self.source.float_columns or len(value.as_tuple().digits) < 13:
            return number
        rounded = f"{value:.{places}f}"
        return rounded if abs(Decimal(rounded) - value) < Decimal(10) ** -max(places + 4, 6) else number

    def _meanings(self, readings: dict[str, Any]) -> set[Any]:
        return {meaning for convention, meaning in readings.items() if convention in self.conventions}


def holds(texts: pa.Array, *characters: bytes) -> bool:
    """A quick look at the bytes. For a slice of an array it may say yes in vain."""
    data = texts.buffers()[2].to_pybytes() if len(texts) else b""
    return any(character in data for character in characters)


def flag(kind: ColumnType) -> str:
    return "--" + kind.option.replace("_", "-")


def spelled(meaning: ParsedTime | str) -> str:
    return meaning if isinstance(meaning, str) else f"{meaning.value.day} {meaning.value:%B %Y}"
