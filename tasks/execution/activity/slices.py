"""Binding an activity's writes to its slice. The triggers of workspaces/warehouse/slices.sql do the checking."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from psycopg.errors import DeadlockDetected, LockNotAvailable

from tasks.execution.activity.attempt import Attempt
from tasks.execution.activity.large_targets import check_key_beyond_slice
from tasks.transaction.statements import Statement, enclosed
from tasks.transaction.target import Target
from workspaces.warehouse.names import literal, quoted

SETTING = "'tierflow.slice'"
WAS_RESET = "Its SQL reset the session's settings, so the slice could not be checked. Remove RESET ALL."


@contextmanager
def bound_to_slice(attempt: Attempt, target: Target | None) -> Iterator[None]:
    """Inside the block, a change to a row outside the target's slice fails the activity."""
    if target is None or target.slice is None:
        yield
        return
    add_triggers(attempt, target)
    outside = literal(f"as {target.alias} where ({target.slice.text}\n) is not true")
    # The subquery reads no row. It lets PostgreSQL report an error in the slice with its line and column.
    start = f"select set_config({SETTING}, {outside}, true) where not exists (select from {target.table} as "
    attempt.transaction.add(
        Statement("slice", [start, f"{target.alias} where false and ", *enclosed(target.slice), ")"])
    )
    yield
    check_key_beyond_slice(attempt, target)
    end = f"select tierflow.refuse({literal(WAS_RESET)}) where current_setting({SETTING}) <> {outside}"
    attempt.transaction.add(Statement("slice", [end]))


def add_triggers(attempt: Attempt, target: Target) -> None:
    """Add the slice triggers in a separate transaction, so that writers of other typologies do not have to wait."""
    tables = [quoted(attempt.context.target_schema, attempt.context.stored_name(target.dataset)), target.table]
    while target.table not in attempt.context.tables_with_slice_triggers:
        attempt.stop_if_asked()
        with suppress(LockNotAvailable, DeadlockDetected):
            attempt.process.owner().execute("select tierflow.add_slice_triggers(%s::regclass[])", [tables])
            attempt.context.tables_with_slice_triggers.add(target.table)
