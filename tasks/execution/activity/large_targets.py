"""Keeping the cost of replacing a few rows independent of the size of their dataset."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from psycopg.errors import LockNotAvailable, UndefinedTable

from tasks.execution.activity.attempt import Attempt
from tasks.operations.base import Operation
from tasks.operations.delete import Delete
from tasks.planning.ranges import Range, ranges_of
from tasks.schema.code import property_piece
from tasks.schema.spec import ActivitySpec
from tasks.transaction.statements import Statement
from tasks.transaction.target import Target
from variables import sql
from variables.placeholders import Value
from workspaces.errors import Refusal
from workspaces.utilities.supervision import Supervisor, supervised
from workspaces.warehouse.automatic_indexes import ensure_index, is_large
from workspaces.warehouse.names import TYPOLOGY_COLUMN, literal, quoted


@dataclass
class UntilStopped(Supervisor):
    attempt: Attempt

    def check(self) -> None:
        self.attempt.stop_if_asked()


def index_conditions(
    attempt: Attempt,
    target: Target,
    activity: ActivitySpec,
    operations: Iterable[Operation[Any]],
    values: Mapping[str, Value],
) -> None:
    """Let an index find the rows that the activity replaces, in each layer in which its target is large.

    Call this before the transaction writes, because building an index waits for writers.
    """
    slice, row_filter = property_piece(activity, "slice"), property_piece(activity, "reporting_filter")
    deletes = (each.pieces[0] for each in operations if isinstance(each, Delete) and not each.loop)
    conditions = [(target.table, slice or next(deletes, None))]
    if activity.update_reporting:
        conditions += [(target.table, row_filter), (target.copy, row_filter or slice)]
    for table, piece in conditions:
        if piece is None:
            continue
        # The activity's own statements report a value that does not fit, and wait for a table that is locked.
        with suppress(Refusal, LockNotAvailable, UndefinedTable), supervised(UntilStopped(attempt)):
            if is_large(owner := attempt.process.owner(), table):
                ranges = _ranges(target, sql.fragment(sql.fill(piece.text, values).text))
                target.implied[piece.place] = [each.sql for each in ranges if each.is_derived]
                listed = [name for name in target.columns if any(r.column == name and r.is_listed for r in ranges)]
                ranged = [each.column for each in ranges if each.column not in listed]
                ensure_index(owner, target.dataset, table, listed, ranged)
    if attempt.watch.stop_reason:
        attempt.stop_if_asked()


def copy_slice(attempt: Attempt, target: Target, typology: str | None) -> None:
    """In a debug run, copy the rows that the activity may change, if the dataset was not copied as a whole."""
    if target.dataset in attempt.context.overlaid:
        from tasks.debug.overlays import Overlay

        if not (overlay := Overlay.find(owner := attempt.process.owner(), attempt.context.site, target.dataset)):
            raise Refusal("The copies of this debug run have been deleted. Start another.")
        with supervised(UntilStopped(attempt)):
            overlay.copy_rows(owner, _ranges(target, target.slice.text) if target.slice else [], typology)


def check_key_beyond_slice(attempt: Attempt, target: Target) -> None:
    """In a debug run, refuse a key that a real row has which was not copied. The real table would refuse it too."""
    if target.key and target.dataset in attempt.context.overlaid:
        key = list(map(quoted, [*target.key, *target.key_suffix]))
        same = " and ".join(f"other.{name} = written.{name}" for name in key)
        start = literal(f"The key ({', '.join(target.key)}) = ")
        shown = f"row({', '.join(map(quoted, target.key))})::text"
        check = (
            f"select tierflow.refuse({start} || {shown} || ' already exists in a row outside the slice.') "
            f"from {target.table} as written "
            f"where (select count(*) from {quoted(*attempt.context.table(target.dataset))} as other where {same}) > 1"
        )
        attempt.transaction.add(Statement("slice", [check]))


def _ranges(target: Target, condition: str) -> list[Range]:
    built_in = TYPOLOGY_COLUMN if target.key_suffix else None
    return ranges_of(condition, target.dataset, {n: kind for n, kind in target.columns.items() if n != built_in})
