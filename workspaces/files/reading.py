"""Assigning names and types to a file's columns, and converting its rows for PostgreSQL."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from workspaces.errors import Refusal, suggestion
from workspaces.files.arrow_values import from_text
from workspaces.files.options import Progress, UnreadableFile, ignore_progress, quote_value
from workspaces.files.parsing.cells import Batch, Source, first_true
from workspaces.files.parsing.columns import Column, describe_value, distinct
from workspaces.files.parsing.header_names import match_key, match_names, name_with_symbols, plain_name, plain_names
from workspaces.files.parsing.inference import infer_types
from workspaces.spec import check_column_type
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted

ColumnPlan = dict[int, tuple[str, str]]
"""The name and type of each column, by its position in the file. Columns that are not listed must be empty."""


class Reading:
    """A file together with its column plan. It yields the rows as text that PostgreSQL accepts."""

    def __init__(self, source: Source, plan: ColumnPlan, timezone: str) -> None:
        self.source, self.zone, self.timezone = source, _zone(source.options.timezone or timezone), timezone
        self.columns = [
            Column(source, index, name, column_type, self.zone_of(column_type))
            for index, (name, column_type) in sorted(plan.items())
        ]
        self.left_out = [index for index in range(len(source.header)) if index not in plan]

    def zone_of(self, column_type: str) -> ZoneInfo:
        """timestamptz uses the file's zone. Other types convert a time with an offset to the workspace's zone."""
        return self.zone if column_type == "timestamptz" else _zone(self.timezone)

    @property
    def types(self) -> dict[str, str]:
        return {column.name: column.type for column in self.columns}

    def batches(self) -> Iterator[Batch]:
        return self._converted(self.source.batches())

    def typed_batches(self) -> Iterator[Batch]:
        """Yield the same rows for a binary COPY. Texts stay texts if an Arrow type cannot hold all of them."""
        for batch in self._converted(self.source.typed_batches({each.index: each.type for each in self.columns})):
            typed = []
            for column, values in zip(self.columns, batch.columns, strict=True):
                if (cast := from_text(values, column.type) if values.type == pa.string() else values) is None:
                    break
                typed.append(cast)
            yield replace(batch, columns=typed) if len(typed) == len(self.columns) else batch

    def _converted(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            for index in self.left_out:
                self._require_empty(batch, index)
            yield Batch([self.convert(column, batch) for column in self.columns], batch.rows, batch.done)

    def convert(self, column: Column, batch: Batch) -> pa.Array:
        return column.convert(batch, self._resolve_ambiguity)

    def check(self, progress: Progress = ignore_progress) -> int:
        """Read every value, and count the rows."""
        count = 0
        for batch in self.batches():
            count += len(batch.rows)
            progress("Checking the values", batch.done)
        return count

    def first_rows(self, count: int) -> list[tuple[str | None, ...]]:
        return first_rows(self.batches(), count)

    def notes(self) -> list[str]:
        """Return notes on what was guessed, changed or left out in the rows read so far."""
        by_column = [f"Column {each.header}: {note}" for each in self.columns for note in each.notes.values()]
        return [*self.source.notes(), *by_column]

    def conventions(self) -> dict[str, str]:
        """Return the detected decimal mark and date order, by option name, where all columns agree."""
        found = self._proven()
        return {option: value for option, value in found if sum(option == other for other, _ in found) == 1}

    def _proven(self) -> set[tuple[str, str]]:
        decided = (each for each in self.columns if len(each.conventions) == 1)
        return {(each.kind.option, min(each.conventions)) for each in decided if each.kind and each.kind.option}

    def _require_empty(self, batch: Batch, index: int) -> None:
        if (filled := pc.not_equal(pc.utf8_trim_whitespace(batch.columns[index]), "")).true_count:
            position = first_true(filled)
            raise self.source.error_at(
                batch.rows[position].as_py(),
                f"{quote_value(batch.columns[index][position].as_py())} is in a column that has no name. "
                f"Name the column, or leave it out with {option('ignore_column', f'column_{index + 1}')}.",
                f"number {index + 1}",
                "ignore_column",
            )

    def _resolve_ambiguity(self, column: Column, text: str) -> None:
        """Try to resolve an ambiguous text from the other values in its column.

        If they do not decide, use the file's other columns and its format, provided that these agree.
        """
        evidence = self._evidence
        if column.kind is None or len(column.conventions) == 1:
            return
        hints = {each: "as in the file's other columns" for option, each in evidence if option == column.kind.option}
        if column.kind.option == "decimal":
            # Other columns alone prove nothing: coordinates with a point often appear beside amounts with a comma.
            usual = self.source.usual_decimal
            if usual == "." and "," not in text:
                hints.setdefault(".", "as is usual with commas between cells")
            if usual not in hints:
                return
        elif text[:3].count("."):
            hints.setdefault("dmy", "as is usual for dates with dots")
        if len(hints) == 1 and hints.keys() <= column.conventions:
            [(convention, reason)] = hints.items()
            column.conventions, column.reason = {convention}, "the rest of the file"
            if not self.source.is_export and (meaning := column.kind.read(text).get(convention)):
                column.notes["guess"] = (
                    f"{quote_value(text)} is ambiguous, and was read as {describe_value(meaning)}, {reason}."
                )

    @cached_property
    def _evidence(self) -> set[tuple[str, str]]:
        """Narrow each column's conventions in one pass over the file, and return those that are proven."""
        kinds = {column: column.kind for column in self.columns if column.kind and column.kind.option}
        for batch in self.source.batches():
            if not (undecided := [column for column in kinds if len(column.conventions) > 1]):
                break
            for column in undecided:
                values = distinct(column.text_cells(batch))
                for text in values.filter(pc.match_substring_regex(values, kinds[column].evidence_pattern)).to_pylist():
                    column.narrow(text, kinds[column].read(text.strip()))
                    if len(column.conventions) == 1:
                        break
        return self._proven()


def first_rows(batches: Iterable[Batch], count: int) -> list[tuple[str | None, ...]]:
    rows = (
        row for batch in batches for row in zip(*(column[:count].to_pylist() for column in batch.columns), strict=True)
    )
    return list(islice(rows, count))


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UnreadableFile(f"There is no time zone {name}. Write it like Europe/Berlin or UTC.", "timezone") from None


def plan_for(source: Source, dataset: str, columns: Mapping[str, str]) -> ColumnPlan:
    """Match the file's columns with the dataset's. Raise if a named column has no match."""
    if source.options.no_header and not source.declared_types:
        return _plan_by_position(source, dataset, columns)
    matched = match_names(source.header, columns)
    for index, header in enumerate(source.header):
        if header and index not in matched:
            raise _unmatched(source, header, dataset, columns, nothing_matched=not matched)
    return {index: (name, columns[name]) for index, name in matched.items()}


def _plan_by_position(source: Source, dataset: str, columns: Mapping[str, str]) -> ColumnPlan:
    positions = [index for index in range(len(source.header)) if index not in source.ignored]
    if len(positions) < len(columns):
        raise UnreadableFile(
            f"{source.name} has {counted(len(positions), 'column')}. With {option('no_header', True)}, it must "
            f"have all the columns of the dataset {dataset}, in this order: {', '.join(columns)}.",
            "no_header",
        )
    return dict(zip(positions, columns.items(), strict=False))


def _unmatched(
    source: Source, header: str, dataset: str, columns: Mapping[str, str], nothing_matched: bool
) -> UnreadableFile:
    """Return the error for a header that matches no column of the dataset."""
    remedy = f"Rename it in the file or in the dataset, or leave it out with {option('ignore_column')}"
    layout_options = f"{option('separator')}, {option('header_row')} and {option('no_header')}"
    if match_key(header) not in map(match_key, columns):
        return UnreadableFile(
            f"{source.name} has a column {quote_value(header)}, which the dataset {dataset} lacks."
            f"{suggestion(header, columns)} Its columns are {', '.join(columns)}. {remedy}."
            + (f" If this is not the header, check {layout_options}." if nothing_matched else ""),
            "header_row" if nothing_matched else "ignore_column",
        )
    if name_with_symbols(header) == plain_name(header):
        return UnreadableFile(f"{source.name} has the column {header} twice. {remedy}.", "ignore_column")
    return UnreadableFile(
        f"It is unclear which column of the dataset {dataset} is meant by {quote_value(header)} in {source.name}. "
        f"Its columns are {', '.join(columns)}. Rename the right one to {name_with_symbols(header)}, "
        "or write its name in the file.",
        "ignore_column",
    )


def inferred_plan(source: Source, progress: Progress = ignore_progress) -> ColumnPlan:
    names = plain_names(source.header)
    types = infer_types(source, source.batches(), progress)
    for name, chosen in source.options.types.items():
        if not (found := match_names([name], names)):
            raise UnreadableFile(
                f"{option('type')} names {name}, which is not a column of {source.name}.{suggestion(name, names)}",
                "types",
            )
        try:
            types[names.index(found[0])] = check_column_type(chosen)
        except ValueError as error:
            raise Refusal(f"{option('type', name)}: {error}") from None
    return {index: (names[index], each) for index, each in enumerate(types) if each and index not in source.ignored}
