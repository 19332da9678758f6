"""Finding the row of a file that is too big for PostgreSQL. COPY stores rows in groups, so its error names none."""

from collections.abc import Mapping

import pyarrow as pa
from psycopg import errors

from workspaces.files.copying import copy_in, create_temporary
from workspaces.files.options import UnreadableFile
from workspaces.files.parsing.cells import Batch
from workspaces.files.reading import Reading
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.limits import ROW_REMEDY

# The table that refused the row may have more columns than the file: a row number or a typology, and empty ones.
PADDINGS: list[dict[str, str | None]] = [{}, {" filled": "x" * 16}, {" filled": "x" * 16, " empty": None}]


def oversized_row_error(reading: Reading) -> UnreadableFile:
    """Read the file again, and return the error for its first row that PostgreSQL cannot store."""
    problem = f"is too big. {ROW_REMEDY}"
    with connect_as_owner() as owner:
        for padding in PADDINGS:
            for batch in reading.batches():
                if (row := _first_oversized(owner, reading.types, batch, padding)) is not None:
                    return reading.source.error_at(row, f"the row {problem}")
    return UnreadableFile(f"A row of {reading.source.name} {problem}")


def _first_oversized(
    owner: Connection, types: Mapping[str, str], batch: Batch, padding: Mapping[str, str | None]
) -> int | None:
    types = {**types, **dict.fromkeys(padding, "text")}
    columns = [*batch.columns, *(pa.array([value] * len(batch.rows), pa.string()) for value in padding.values())]

    def fits(start: int, end: int) -> bool:
        rows = Batch([column[start:end] for column in columns], batch.rows[start:end], 0)
        try:
            with owner.transaction(force_rollback=True):
                copy_in(owner, create_temporary(owner, "probe", types), list(types), [rows])
        except errors.ProgramLimitExceeded:
            return False
        return True

    start, end = 0, len(batch.rows)
    if fits(start, end):
        return None
    while end - start > 1:
        middle = (start + end) // 2
        start, end = (middle, end) if fits(start, middle) else (start, middle)
    return int(batch.rows[start].as_py())
