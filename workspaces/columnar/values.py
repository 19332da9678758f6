"""Turning a column's values into one exact Arrow type.

Plain numeric has no such type until all of its values have been seen, so values pass twice: `take`, and later `finish`.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from workspaces.files.arrow_values import ARROW_TYPES, MAX_DIGITS, arrow_type
from workspaces.warehouse.catalog import SHORT_TYPES
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import sql_type

FAST_DIGITS = 18
"""Decimals of up to this many digits fit into 64 bits."""
INFINITY = {"date": 2**31 - 1, "timestamp": 2**63 - 1, "timestamptz": 2**63 - 1}
"""The count of days or microseconds that stands for infinity, as in DuckDB. Its negative stands for -infinity."""
SIMILAR_TYPES = SHORT_TYPES | {"smallint": "integer", "double precision": "double", "real": "double", "json": "jsonb"}


class Column(NamedTuple):
    name: str
    type: str
    """A dataset's column type. A numeric always has a precision and a scale."""
    problem: str = ""
    """Why the values do not fit. The column then has only NULLs, and a query that uses it must fail."""
    whole_digits: int = 0
    scale: int = 0
    needed_scale: int = 0
    """The most digits of a plain numeric's values: before the point, after it, and after it without final zeros."""

    @property
    def is_too_long(self) -> bool:
        return self.whole_digits + self.needed_scale > MAX_DIGITS

    @property
    def arrow_type(self) -> pa.DataType:
        return arrow_type(self.type) or pa.string()

    def refusal(self, engine: str, dataset: str) -> str:
        return (
            f"{engine} cannot read the column {self.name} of {dataset} exactly: {self.problem}. "
            "Round or correct those values, leave the column out of the query, or use PostgreSQL as the engine."
        )


def column_type(name: str) -> str:
    """Return the column type for PostgreSQL's name of any type. What a dataset cannot have becomes text."""
    name = re.sub(r"(?<=^timestamp)\(\d\)", "", name)
    name = SIMILAR_TYPES.get(name, name)
    if sized := re.fullmatch(r"numeric\((\d+),(-?\d+)\)", name):
        return name if 0 <= int(sized[2]) <= int(sized[1]) else "numeric"
    return name if name in (*ARROW_TYPES, "numeric", "jsonb") else "text"


def decimal_type(whole_digits: int, scale: int) -> str:
    """Return the narrowest fast type. Where engines combine two types of 38 digits, they drop decimal places."""
    return f"numeric({max(FAST_DIGITS, whole_digits + scale)},{scale})"


def measured(name: str, whole_digits: int, scale: int, needed_scale: int, problem: str = "") -> Column:
    """Return the column for numbers with so many digits."""
    kept = scale if whole_digits + scale <= MAX_DIGITS else needed_scale
    if not problem and whole_digits + kept > MAX_DIGITS:
        problem = (
            f"its values need {whole_digits:,} digits before the decimal point and {kept:,} after it, and the engine "
            f"keeps {MAX_DIGITS} in all"
        )
    kind = decimal_type(0, 0) if problem else decimal_type(whole_digits, kept)
    return Column(name, kind, problem, whole_digits, scale, needed_scale)


def widest(parts: Sequence[Column]) -> Column:
    """Return the column that holds the values of all its parts."""
    worst = max(parts, key=lambda part: part.problem)
    if all(part.type == worst.type for part in parts):
        return worst
    digits = zip(*((part.whole_digits, part.scale, part.needed_scale) for part in parts), strict=True)
    whole_digits, scale, needed_scale = map(max, digits)
    return measured(worst.name, whole_digits, scale, needed_scale, worst.problem)


class Values:
    """One column's values, as they come in. `postgresql` reads the texts that Arrow cannot."""

    def __init__(self, name: str, kind: str, postgresql: Callable[[], Connection], is_stored: bool) -> None:
        self.name, self.kind, self.postgresql = name, kind, postgresql
        self.is_stored = is_stored
        """Whether the texts are those that PostgreSQL prints, and not merely texts that it accepts."""
        self.wanted = arrow_type(kind)
        self.whole_digits = self.scale = self.needed_scale = 0
        self.problem = ""

    def take(self, values: pa.Array) -> pa.Array:
        """Take values that are typed exactly, or are text. Return what `finish` needs."""
        if self.problem or values.null_count == len(values):
            return pa.nulls(len(values))
        if self.kind == "jsonb":
            return values if self.is_stored else self._as_stored(values)
        if self.wanted is None:
            return self._measured(values)
        with suppress(pa.ArrowInvalid):
            return self._cast(values)
        if self.kind in INFINITY:
            return self._unusual_times(values)
        try:
            return self._cast(self._as_stored(values))
        except pa.ArrowInvalid:
            return self._unfit("it contains NaN", values)

    @property
    def column(self) -> Column:
        if self.wanted or self.kind == "jsonb":
            return Column(self.name, self.kind, self.problem)
        return measured(self.name, self.whole_digits, self.scale, self.needed_scale, self.problem)

    def _cast(self, values: pa.Array) -> pa.Array:
        if self.kind == "boolean" and types.is_string(values.type):
            values = pc.if_else(pc.equal(values, "t"), "1", pc.if_else(pc.equal(values, "f"), "0", values))
        return values.cast(self.wanted)

    def _measured(self, values: pa.Array) -> pa.Array:
        if types.is_decimal(values.type) and self.kind == "numeric":
            extremes = [abs(int(each.as_py())) for each in pc.min_max(values).values()]
            self._widen(len(str(max(extremes)).lstrip("0")), values.type.scale, values.type.scale)
            return values
        texts = values.cast(pa.string())
        if not _are_plain_numbers(texts) or not (self.is_stored or self.kind == "numeric"):
            texts = self._as_stored(texts)
            if not _are_plain_numbers(texts):
                return self._unfit("it contains NaN or an infinity", values)
        digits = pc.ascii_ltrim(texts, "-0")
        length, point = pc.binary_length(digits), pc.find_substring(digits, ".")
        whole = pc.if_else(pc.less(point, 0), length, point)
        trimmed = pc.binary_length(pc.ascii_rtrim(digits, "0"))
        scale, needed_scale = (pc.max(pc.subtract(each, whole)).as_py() - 1 for each in (length, trimmed))
        self._widen(pc.max(whole).as_py(), scale, needed_scale)
        return texts

    def _widen(self, whole_digits: int, scale: int, needed_scale: int) -> None:
        self.whole_digits = max(self.whole_digits, whole_digits)
        self.scale, self.needed_scale = max(self.scale, scale), max(self.needed_scale, needed_scale)

    def _unusual_times(self, texts: pa.Array) -> pa.Array:
        infinity, is_date = INFINITY[self.kind], self.kind == "date"
        count = "v - date '1970-01-01'" if is_date else "(extract(epoch from v) * 1000000)"
        cases = f"when 'infinity' then {infinity} when '-infinity' then -{infinity} else {count}"
        counts = self._ask(f"case v {cases} end::numeric(30)", texts)
        try:
            return counts.cast(pa.int32() if is_date else pa.int64()).cast(self.wanted)
        except pa.ArrowInvalid:
            return self._unfit("it contains a time after the year 294246", texts)

    def _as_stored(self, texts: pa.Array) -> pa.Array:
        return self._ask("v", texts)

    def _ask(self, expression: str, texts: pa.Array) -> pa.Array:
        query = f"select ({expression})::text from unnest(%s::text[]::{sql_type(self.kind)}[]) as v"
        found = self.postgresql().execute(query.encode(), [texts.cast(pa.string()).to_pylist()])
        return pa.array([text for (text,) in found], pa.string())

    def _unfit(self, problem: str, values: pa.Array) -> pa.Array:
        self.problem = problem
        return pa.nulls(len(values))


def finish(values: pa.Array, column: Column) -> pa.Array:
    """Give the values that `Values.take` has returned their final type."""
    if column.problem:
        return pa.nulls(len(values), column.arrow_type)
    is_number_as_text = types.is_string(values.type) and types.is_decimal(column.arrow_type)
    if is_number_as_text and pc.max(pc.binary_length(values)).as_py() > MAX_DIGITS:
        values = pc.replace_substring_regex(values, r"(\.\d*[1-9])0+$|\.0*$", r"\1")
    return values.cast(column.arrow_type)


def _are_plain_numbers(texts: pa.Array) -> bool:
    return not pc.match_substring_regex(texts, r"^-?\d+(\.\d+)?$").false_count
