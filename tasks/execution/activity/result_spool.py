"""Keeping the rows that an engine returns as the target's spool, so that the next query need not export them."""

from collections.abc import Callable
from contextlib import suppress

import psycopg
import pyarrow as pa

from tasks.engines.outside import Rows
from tasks.execution.activity.attempt import Attempt
from tasks.schema.code import operations_of
from tasks.schema.spec import ActivitySpec
from tasks.transaction.record import Outcome
from workspaces.datasets.matching import match_by_name
from workspaces.files.arrow_values import from_stored
from workspaces.loads.spooling import LoadSpool
from workspaces.warehouse.connections import connect_as_owner


def with_result_spool(attempt: Attempt, activity: ActivitySpec, perform: Callable[[], Outcome]) -> Outcome:
    """Perform the activity. If its target then has just the rows of one query, keep them."""
    context, operations = attempt.context, operations_of(activity, attempt.frame.definition.frozen.templates)
    writing = [operation for operation in operations if operation.key != "check"]
    is_whole = activity.empty and not (activity.slice.strip() or activity.typology or activity.loadings)
    is_one_insert = [(operation.key, operation.loop) for operation in writing] == [("insert", None)]
    if not (activity.target and is_whole and is_one_insert) or context.run.is_debug:
        return perform()
    place = writing[0].place
    with LoadSpool(context.shape(activity.target).columns, context.site.timezone) as spool:

        def observe(query_place: str, rows: Rows, batch: pa.RecordBatch) -> None:
            if query_place == place and not spool.has_failed:
                if (stored := _as_stored(batch, rows, spool)) is None:
                    spool.abandon()
                else:
                    spool.add(stored)

        attempt.observe_rows = observe
        outcome = perform()
        # The run still has its turn, so the current version is the one that the activity has just committed.
        if spool.writer and outcome.state == "succeeded" and outcome.record.get("versions", {}).get("written"):
            with suppress(psycopg.Error), connect_as_owner() as owner:
                spool.keep(owner, context.site.schema, activity.target, outcome.record.get("rows", {}).get(place, 0))
        return outcome


def _as_stored(batch: pa.RecordBatch, rows: Rows, spool: LoadSpool) -> pa.RecordBatch | None:
    """Return the batch as the target stores it, or None if PostgreSQL may change a value on its way there."""
    matched = match_by_name(rows.names, spool.types)
    names = [matched.get(name, "") for name in rows.names]
    if not all(names) or len(set(names)) < len(names):
        return None
    columns = []
    for values, kind, name in zip(batch.columns, rows.types, names, strict=True):
        if values.type != pa.string():
            columns.append(from_stored(values, spool.types[name]))
        else:
            columns.append(values if kind == spool.types[name] and kind in ("text", "numeric") else None)
    return None if any(column is None for column in columns) else pa.record_batch(columns, names=names)
