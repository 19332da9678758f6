"""Inferring column types that lose no information."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.files.options import DATE_ORDERS, DECIMALS, Progress
from workspaces.files.parsing.cells import Batch, Source
from workspaces.files.parsing.column_types import ISO_FORMATS, matches_iso, matching
from workspaces.files.parsing.columns import distinct
from workspaces.files.parsing.date_parsing import parse_time
from workspaces.files.parsing.number_parsing import FULL_WIDTH, currency_of, read_number

CODE_OR_NUMBER = "code or number"
"""A value that counts as a number only in a column with decimals. 2E5, +49 30 and 1.200.300 may be identifiers."""
CODE_LIKE = re.compile(r"\+.*|\(\d+\)|\d+[eE]\d+|[\d\s]+|\d+[-.]|\d+(\.\d{3}){2,}")
VERSION_LIKE = re.compile(r"(?!\d\d\.\d\d\.)\d\d?\.\d\d?\.\d\d|\d\d?-\d\d?-\d\d")
WHOLE = {"integer": r"0|-?[1-9]\d{0,8}", "bigint": r"-?[1-9]\d{9,17}"}
# Decimals that are valid with only one decimal mark. `m` is that mark, and `g` is the grouping mark.
DECIMAL = r"-?(0m\d{1,30}|[1-9]\d{0,2}m(\d\d?|\d{4,30})|([1-9]\d{3,29}|[1-9]\d{0,2}(g\d{3}){1,9})m\d{1,30})"
DECIMAL_BY_MARK = {m: DECIMAL.replace("m", f"[{m}]").replace("g", f"[{g}]") for m, g in (".,", ",.")}
SAMPLED_CELLS = 100
TYPE_FAMILIES = (
    ("integer", "bigint", CODE_OR_NUMBER, "numeric"),
    ("date", "timestamp"),
    ("timestamptz",),
    ("boolean",),
)


class ColumnProfile:
    """The types and conventions seen so far in one column."""

    def __init__(self, source: Source, index: int) -> None:
        self.index, self.null = index, source.options.null
        self.seen: set[str] = set()
        self.conventions = {*DECIMALS, *DATE_ORDERS}

    @property
    def type(self) -> str:
        if self.seen and self.conventions and (CODE_OR_NUMBER not in self.seen or "numeric" in self.seen):
            for family in TYPE_FAMILIES:
                if self.seen.issubset(family):
                    return max(self.seen, key=family.index)
        return "text"

    def add(self, batch: Batch) -> None:
        texts = batch.columns[self.index]
        if (numbers := batch.numbers.get(self.index)) is not None:
            if self._extract_integers(distinct(texts.filter(numbers))):
                self.seen.add("numeric")
            texts = texts.filter(pc.invert(numbers))
        rest = self._extract_integers(distinct(texts))
        for mark, pattern in DECIMAL_BY_MARK.items():
            if (decimals := matching(rest, pattern)).true_count:
                self.conventions &= {mark}
                rest = self._extract(rest, decimals, "numeric")
        for column_type in ISO_FORMATS:
            rest = self._extract(rest, matches_iso(rest, column_type), column_type)
        for text in rest:
            if "text" in self.seen:
                break
            self.seen.add(self._type_of(text.as_py()))
            self.seen.discard("")

    def usual_type(self, batch: Batch) -> str:
        """Return the type of three quarters of the first values, or an empty string. Amounts count as numbers."""
        texts = batch.columns[self.index].drop_null()[:SAMPLED_CELLS].to_pylist()
        types = [
            "numeric" if currency_of(text) and read_number(text.strip()) else self._type_of(text) for text in texts
        ]
        for family in TYPE_FAMILIES:
            fitting = [each for each in types if each in family and each != CODE_OR_NUMBER]
            if fitting and 4 * len(fitting) >= 3 * (len(types) - types.count("")):
                # A later value may have decimals.
                return "numeric" if "numeric" in family else max(fitting, key=family.index)
        return ""

    def _extract_integers(self, texts: pa.Array) -> pa.Array:
        for column_type, pattern in WHOLE.items():
            texts = self._extract(texts, matching(texts, pattern), column_type)
        return texts

    def _extract(self, texts: pa.Array, mask: pa.Array, column_type: str) -> pa.Array:
        """Record the type if the mask selects any text, and return the other texts."""
        if not mask.true_count:
            return texts
        self.seen.add(column_type)
        return texts.filter(pc.invert(mask))

    def _type_of(self, text: str) -> str:
        text = text.strip()
        if text in ("", self.null):
            return ""
        if text.lower() in ("true", "false"):
            return "boolean"
        if numbers := read_number(text):
            self.conventions &= numbers.keys()
            return _number_type(text.translate(FULL_WIDTH))
        if (times := parse_time(text)) and not VERSION_LIKE.fullmatch(text):
            self.conventions &= times.keys()
            time = next(iter(times.values()))
            if any(each.has_century for each in times.values()):
                return "timestamptz" if time.value.tzinfo else "timestamp" if time.has_time else "date"
        return "text"


def _number_type(text: str) -> str:
    if (re.match(r"\W*0[\d\s]|\W*[a-zA-Z]", text) and not re.match(r"\W*[.,]\d", text)) or currency_of(text):
        return "text"
    if re.fullmatch(r"[-−]?\d{1,19}", text):
        size = abs(int(text.lstrip("−")))
        return "integer" if size < 2**31 else "bigint" if size < 2**63 else "numeric"
    return CODE_OR_NUMBER if CODE_LIKE.fullmatch(text) and not text.isdigit() else "numeric"


def infer_types(source: Source, batches: Iterable[Batch], progress: Progress) -> list[str]:
    """Return each column's type, or an empty string for a column with neither a name nor a value."""
    if source.declared_types:
        return list(source.declared_types)
    profiles = [ColumnProfile(source, index) for index in range(len(source.header))]
    for batch in batches:
        for profile in profiles:
            if "text" not in profile.seen:
                profile.add(batch)
        progress("Finding the columns' types", batch.done)
    return [each.type if each.seen or header else "" for each, header in zip(profiles, source.header, strict=True)]
