"""Comparing an edit with the stored rows: what it would change, which cells are invalid and which rows are stale."""

from dataclasses import dataclass, field
from enum import StrEnum

from workspaces.edits.spec import RowEdit, RowsEdit, Values
from workspaces.edits.stored_rows import StoredRows
from workspaces.errors import suggestion
from workspaces.files.options import ReadOptions, quote_value
from workspaces.utilities.phrases import counted
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site

WHOLE_ROW = ""
"""The column name under which a problem of a whole row is reported."""


class Outcome(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    DELETED = "deleted"
    UNCHANGED = "unchanged"
    STALE = "stale"
    INVALID = "invalid"


@dataclass
class RowReview:
    position: int
    edit: RowEdit
    values: Values
    """The values to set, parsed."""
    problems: dict[str, str]
    seen: Values = field(default_factory=dict)
    stored: Values | None = None
    outcome: Outcome = Outcome.INVALID

    @property
    def result(self) -> Values | None:
        """Return the row as the edit leaves it."""
        return None if self.edit.after is None else (self.stored or self.seen) | self.values

    @property
    def conflict(self) -> str:
        """Return the reason why a stale row is stale."""
        if self.edit.before is None:
            return "A row with this key exists already."
        return f"Someone {'changed' if self.stored else 'deleted'} this row after you read it."


@dataclass
class Review:
    table: Table
    rows: list[RowReview]
    notes: list[str]

    def having(self, *outcomes: Outcome) -> list[RowReview]:
        return [row for row in self.rows if row.outcome in outcomes]

    @property
    def changes(self) -> list[RowReview]:
        return self.having(Outcome.ADDED, Outcome.CHANGED, Outcome.DELETED)

    @property
    def summary(self) -> str:
        counts = {kind: len(self.having(kind)) for kind in (Outcome.ADDED, Outcome.CHANGED, Outcome.DELETED)}
        return ", ".join(f"{counted(count, 'row')} {kind}" for kind, count in counts.items() if count)

    def key_of(self, row: Values | None) -> tuple[str | None, ...] | None:
        return None if row is None else tuple(row.get(name) for name in self.table.key)

    def leaves_key(self, row: RowReview) -> bool:
        """Return whether the edit deletes this stored row or gives it another key."""
        return row.stored is not None and self.key_of(row.stored) != self.key_of(row.result)

    def describe_key(self, row: RowReview) -> str:
        values = (row.edit.after or {}) | (row.edit.before or {})
        return describe_values({name: values.get(name) for name in self.table.key})

    def describe_changes(self) -> list[str]:
        """Return a line for each row that the edit adds, changes or deletes."""
        return [self._describe_change(row) for row in self.changes]

    def _describe_change(self, row: RowReview) -> str:
        if not row.stored:
            return f"Add {describe_values(row.values)}."
        if not row.result:
            return f"Delete {describe_values(row.stored)}."
        names = [name for name, value in row.values.items() if value != row.stored[name]]
        old, new = (describe_values({name: side[name] for name in names}) for side in (row.stored, row.values))
        return f"In the row with {self.describe_key(row)}, change {old} to {new}."


def describe_values(values: Values) -> str:
    return ", ".join(f"{name} = {'NULL' if value is None else quote_value(value)}" for name, value in values.items())


def compare(stored: StoredRows, edit: RowsEdit, site: Site) -> Review:
    review = _parsed(stored.table, edit, site.timezone)
    # A column's cells are not parsed any further once it has many errors.
    valid = [row for row in review.rows if not row.problems and len(row.values) == len(row.edit.after or ())]
    for row, values in zip(valid, stored.normalized([row.values for row in valid]), strict=True):
        row.values = values
    _compare_existing(stored, [row for row in valid if row.edit.before is not None])
    _compare_new_keys(stored, review, [row for row in valid if row.edit.after is not None and not row.problems])
    _mark_closed(stored, review, site)
    return review


def _parsed(table: Table, edit: RowsEdit, timezone: str) -> Review:
    # The file readers take a tenth of a second to import, which most pages never need.
    from workspaces.files.typed_cells import TypedCells

    types = {name: sql_type.removesuffix(" precision") for name, sql_type in table.columns}
    options = ReadOptions(decimal=edit.decimal or "", date_order=edit.date_order or "")
    cells = TypedCells([row.after or {} for row in edit.rows], types, timezone, options)
    rows = [RowReview(n, *each) for n, each in enumerate(zip(edit.rows, cells.values, cells.errors, strict=True))]
    for row in rows:
        _check_names_and_key(table, types, row)
    return Review(table, rows, cells.notes())


def _check_names_and_key(table: Table, types: dict[str, str], row: RowReview) -> None:
    before, after = row.edit.before, row.edit.after or {}
    if unknown := [name for name in (*(before or ()), *after) if name not in types]:
        row.problems[WHOLE_ROW] = f"{table.name} has no column {unknown[0]}.{suggestion(unknown[0], types)}"
    for name in table.key:
        if before is not None and before.get(name) is None:
            row.problems[WHOLE_ROW] = f"The row cannot be found without {name}, which is part of the key."
        elif (name in row.values and row.values[name] is None) or (before is None and name not in after):
            row.problems[name] = "This cell is empty, but a key needs a value in every row."
    if table.typologies and (typology := row.values.get(TYPOLOGY_COLUMN)) not in (None, *table.typologies):
        choices = " or ".join(sorted(table.typologies))
        row.problems[TYPOLOGY_COLUMN] = f"{quote_value(typology or '')} is not the typology {choices}."


def _compare_existing(stored: StoredRows, rows: list[RowReview]) -> None:
    seen = stored.normalized([row.edit.before or {} for row in rows])
    for row, values, (found, is_repeated) in zip(rows, seen, stored.find(seen), strict=True):
        row.seen, row.stored = values, found
        if is_repeated:
            row.problems[WHOLE_ROW] = "This row appears twice in the edit. Combine its changes."
        elif row.result == found:
            row.outcome = Outcome.UNCHANGED
        elif found is None or not values.items() <= found.items():
            row.outcome = Outcome.STALE
        else:
            row.outcome = Outcome.DELETED if row.result is None else Outcome.CHANGED


def _compare_new_keys(stored: StoredRows, review: Review, rows: list[RowReview]) -> None:
    """Check the keys that the rows will have. A key that another row of the edit gives up is free."""
    freed = {review.key_of(row.stored) for row in review.rows if review.leaves_key(row)}
    for row, (found, is_repeated) in zip(rows, stored.find([row.result or {} for row in rows]), strict=True):
        is_taken = found is not None and review.key_of(found) not in freed
        if is_repeated:
            problem = "Another edited row has the same key. A key must be unique."
        elif is_taken and review.leaves_key(row):
            problem = "A stored row has this key already. A key must be unique."
        else:
            if row.edit.before is None and found and is_taken:
                row.stored = found
                row.outcome = Outcome.UNCHANGED if row.result == found else Outcome.STALE
            elif row.edit.before is None:
                row.outcome = Outcome.ADDED
            continue
        row.outcome, row.problems[review.table.key[0]] = Outcome.INVALID, problem


def _mark_closed(stored: StoredRows, review: Review, site: Site) -> None:
    """Mark the rows that a lock closes. PostgreSQL would refuse them too, but only at the commit."""
    sides = [(row, side) for row in review.changes for side in (row.stored, row.result) if side]
    for lock, index in stored.closing_locks([side for _, side in sides], site):
        row = sides[index][0]
        row.outcome = Outcome.INVALID
        row.problems[WHOLE_ROW] = (
            f"The lock {lock} closes this row. Leave it as it is, or ask a workspace admin to reopen it."
        )
