"""Turning one column's cells into PostgreSQL's text for its type."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.files.options import quote_value
from workspaces.files.parsing.cells import Batch, Source, first_true
from workspaces.files.parsing.column_types import ColumnType, InvalidValue, Number, column_type_of
from workspaces.files.parsing.date_parsing import ParsedTime
from workspaces.files.parsing.totals import LABEL as TOTAL_LABEL
from workspaces.utilities.option_names import option

AmbiguityResolver = Callable[["Column", str], None]
"""A callback that uses the rest of the file to narrow a column's conventions when a text is ambiguous."""
LEADING_ZERO = r"^[^\w.,]*0\d"


def distinct(texts: pa.Array) -> pa.Array:
    """Return the distinct texts in order of appearance. Converting each only once makes loading fast."""
    return texts.unique().drop_null()


class Column:
    def __init__(self, source: Source, index: int, name: str, column_type: str, zone: ZoneInfo) -> None:
        self.source, self.index, self.name, self.type = source, index, name, column_type
        self.header = source.label(index)
        self.kind = column_type_of(column_type, zone)
        given = getattr(source.options, self.kind.option, "") if self.kind else ""
        self.conventions = {given} if given else set(self.kind.conventions if self.kind else ())
        """The conventions that are still possible: decimal marks or date orders."""
        self.reason = option(self.kind.option, given) if self.kind and given else ""
        """The reason why the other conventions were excluded, for messages."""
        self.notes: dict[str, str] = {}
        """Notes, by topic, on what was guessed or dropped."""

    def convert(self, batch: Batch, resolve: AmbiguityResolver) -> pa.Array:
        texts = batch.columns[self.index]
        if texts.type != pa.string():
            return texts
        if self.kind is None:
            if may_contain(texts, b"\0") and (has_nul := pc.match_substring(texts, "\0")).true_count:
                row = batch.rows[first_true(has_nul)].as_py()
                raise self.source.error_at(row, "PostgreSQL's text cannot contain the character NUL.", self.header)
            return texts
        if (numbers := batch.numbers.get(self.index)) is None or self.kind.option != "decimal":
            written = self._convert(self.kind, texts, batch, resolve)
            return pc.replace_substring_regex(written, r"^(-?)0+(\d)", r"\1\2") if "zeros" in self.notes else written
        stored = self._convert(self.kind, pc.if_else(numbers, texts, None), batch, None)
        return pc.coalesce(stored, self._convert(self.kind, self.text_cells(batch), batch, resolve))

    def text_cells(self, batch: Batch) -> pa.Array:
        """Return the cells that the file stores as text, whose format depends on who wrote them."""
        numbers = batch.numbers.get(self.index)
        return batch.columns[self.index] if numbers is None else pc.if_else(numbers, None, batch.columns[self.index])

    def narrow(self, text: str, readings: dict[str, Any]) -> None:
        if (remaining := self.conventions & readings.keys()) and remaining != self.conventions:
            self.conventions, self.reason = remaining, f"{quote_value(text)} in the same column"

    def _convert(self, kind: ColumnType, texts: pa.Array, batch: Batch, resolve: AmbiguityResolver | None) -> pa.Array:
        """Convert the cells. If `resolve` is None, the file stores them as numbers."""
        values = distinct(texts)
        conventions = self.conventions if resolve else {"."}
        if isinstance(kind, Number) and "zeros" not in self.notes:
            self._note_zeros(values)
        ready = kind.is_canonical(values, conventions)
        if not ready.false_count:
            return texts
        remaining, written = values.filter(pc.invert(ready)), []
        converted = kind.convert_common(remaining, conventions)
        for scalar in remaining.filter(converted.is_null()):
            text = scalar.as_py()
            try:
                written.append(self._write(kind, text.strip(), resolve))
            except InvalidValue as invalid:
                row = batch.rows[pc.index(texts, text).as_py()].as_py()
                raise self.source.error_at(row, f"{quote_value(text)} {invalid}", self.header, invalid.option) from None
            if resolve and conventions != self.conventions:
                return self._convert(kind, texts, batch, resolve)
        converted = pc.replace_with_mask(converted, converted.is_null(), pa.array(written, pa.string()))
        positions = pc.index_in(texts, remaining)
        return pc.if_else(positions.is_valid(), converted.take(positions), texts)

    def _note_zeros(self, values: pa.Array) -> None:
        if (padded := pc.match_substring_regex(values, LEADING_ZERO)).true_count:
            example = quote_value(values[first_true(padded)].as_py())
            self.notes["zeros"] = f"leading zeros were dropped, as in {example}. A text column would keep them."

    def _write(self, kind: ColumnType, text: str, resolve: AmbiguityResolver | None) -> str | None:
        null = self.source.options.null
        if text in ("", null) or text.lower() == null.lower() == "nan":
            return None
        if not (readings := kind.read(text)):
            # As a missing value, the label would let the total be loaded as one more row.
            if TOTAL_LABEL.match(text):
                advice = f"If this row is a total at the end, leave it out with {option('skip_last')}."
                raise InvalidValue(f"is not {kind.noun}. {advice}", "skip_last")
            advice = f"Correct it, or set it as {option('null')} if it means a missing value."
            raise InvalidValue(f"is not {kind.noun}. {advice}", "null")
        if isinstance(kind, Number):
            self._require_finite(readings)
        if not resolve:
            return kind.write(self._without_noise(readings["."], kind), text)
        self.narrow(text, readings)
        if len(self._meanings(readings)) > 1:
            resolve(self, text)
        meanings = self._meanings(readings)
        if not meanings:
            raise InvalidValue(f"does not agree with {self.reason}. Use one format in the whole column.", kind.option)
        if len(meanings) > 1:
            choices = [
                f"{describe_value(readings[each])} ({option(kind.option, each)})"
                for each in sorted(self.conventions & set(readings))
            ]
            raise InvalidValue(f"is ambiguous. Say whether it is {' or '.join(choices)}.", kind.option)
        meaning = meanings.pop()
        if isinstance(meaning, ParsedTime) and f"{meaning.value.year:04}" not in text:
            self.notes.setdefault(
                "century", f"years have two digits, and {quote_value(text)} was read as {describe_value(meaning)}."
            )
        return kind.write(meaning, text)

    def _require_finite(self, readings: dict[str, str]) -> None:
        """Refuse NaN and infinity as amounts. PostgreSQL accepts them, but one NaN makes every total NaN."""
        if self.type != "double" and not self.source.is_export and not Decimal(readings.get(".", 0)).is_finite():
            raise InvalidValue(
                f"is not an amount. Correct it, or set it as {option('null')} if it means a missing value.", "null"
            )

    def _without_noise(self, number: str, kind: ColumnType) -> str:
        """Round a float to the column's scale if the difference is only binary representation error."""
        value, places = Decimal(number), kind.places if isinstance(kind, Number) else None
        if places is None or self.index not in self.source.float_columns or len(value.as_tuple().digits) < 13:
            return number
        rounded = f"{value:.{places}f}"
        return rounded if abs(Decimal(rounded) - value) < Decimal(10) ** -max(places + 4, 6) else number

    def _meanings(self, readings: dict[str, Any]) -> set[Any]:
        return {meaning for convention, meaning in readings.items() if convention in self.conventions}


def may_contain(texts: pa.Array, *characters: bytes) -> bool:
    """Check the array's raw bytes for the characters. A slice of an array may cause a false positive."""
    data = texts.buffers()[2].to_pybytes() if len(texts) else b""
    return any(character in data for character in characters)


def describe_value(meaning: ParsedTime | str) -> str:
    return meaning if isinstance(meaning, str) else f"{meaning.value.day} {meaning.value:%B %Y}"
