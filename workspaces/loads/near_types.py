"""Explaining why a column of numbers or dates was inferred as text: a typing error, or a currency sign."""

from collections.abc import Collection
from typing import NamedTuple

import pyarrow.compute as pc

from workspaces.files.options import UnreadableFile, quote_value
from workspaces.files.parsing.cells import Batch, first_true
from workspaces.files.parsing.column_types import Number
from workspaces.files.parsing.columns import Column
from workspaces.files.parsing.header_names import match_names
from workspaces.files.parsing.inference import ColumnProfile
from workspaces.files.reading import Reading


class NearType(NamedTuple):
    column: str
    type: str
    reason: str


def near_types(reading: Reading, explained: Collection[str] = ()) -> list[NearType]:
    """Read each doubtful text column with the type of most of its values, up to the first cell that differs."""
    trial, found = _trial(reading, explained), []
    pending = [column for column in trial.columns if column.type != "text"]
    for batch in reading.source.batches() if pending else ():
        for column in list(pending):
            if obstacle := _obstacle(trial, column, batch):
                reason = f"The column {column.name} is read as text, not as {column.type}. {obstacle}"
                found.append(NearType(column.name, column.type, reason))
            # Leading zeros mark codes, for which text is right.
            if obstacle or "zeros" in column.notes:
                pending.remove(column)
        if not pending:
            break
    return found


def _trial(reading: Reading, explained: Collection[str]) -> Reading:
    """Return a reading of the columns that are text though nobody chose that, with their usual types."""
    source = reading.source
    settled = {*explained, *match_names(list(source.options.types), reading.types).values()}
    texts = [column for column in reading.columns if column.type == "text" and column.name not in settled]
    first = next(source.batches(), None) if texts and not (source.declared_types or source.is_export) else None
    plan = {
        column.index: (column.name, usual)
        for column in texts
        if first and (usual := ColumnProfile(source, column.index).usual_type(first))
    }
    return Reading(source, plan, reading.timezone)


def _obstacle(trial: Reading, column: Column, batch: Batch) -> str:
    try:
        trial.convert(column, batch)
    except UnreadableFile as error:
        return str(error)
    if not (isinstance(column.kind, Number) and (currency := column.kind.currency)):
        return ""
    texts = batch.columns[column.index]
    position = first_true(pc.match_substring(texts, currency))
    problem = f"{quote_value(texts[position].as_py())} has the currency {currency}, which a number would drop."
    return str(trial.source.error_at(batch.rows[position].as_py(), problem, column.header))
