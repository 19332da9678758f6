"""The limits that PostgreSQL puts on one query and one row, and what to do when one is reached."""

import psycopg
from django.conf import settings
from psycopg import errors

from workspaces.warehouse.connections import connect_as_owner

LARGE_ROW = "TF010"
"""The code of the message with which limits.sql reports a row that may be too big."""
ROW_REMEDY = (
    "A row can store 8,160 bytes, and an amount of type numeric takes about 10. Split the columns over two datasets "
    "with the same key, or use smaller types, such as integer (4 bytes) or bigint (8)."
)
INDEX_REMEDY = (
    "A key or an index can hold about 2,700 bytes of a row. The dataset's Columns tab lists its indexes. Shorten the "
    "value, or put it in a column that has none."
)
LIKELY_CAUSES = "Look for a missing join condition or an endless recursion, or process fewer rows at once."


def is_row_too_big(error: psycopg.Error) -> bool:
    # The server may translate the message, and other limits share its code.
    return isinstance(error, errors.ProgramLimitExceeded) and error.diag.source_function == "RelationGetBufferForTuple"


def is_too_long_for_index(error: psycopg.Error) -> bool:
    functions = ("_bt_check_third_page", "index_form_tuple_context", "index_form_tuple")
    return isinstance(error, errors.ProgramLimitExceeded) and error.diag.source_function in functions


def advice_on_limit(error: psycopg.Error) -> str:
    """Return the limit and the remedy if the error is about memory, temporary space or the size of a row."""
    if is_row_too_big(error):
        return ROW_REMEDY
    if is_too_long_for_index(error):
        return INDEX_REMEDY
    if error.diag.source_function == "enlargeStringInfo":
        return f"One value can take at most 1 GB of memory. {LIKELY_CAUSES}"
    # PostgreSQL has a hint of its own when its shared lock table is full.
    if isinstance(error, errors.OutOfMemory) and not error.diag.message_hint:
        limit = f"{settings.QUERY_MEMORY_MB:,} MB of memory (TIERFLOW_QUERY_MEMORY_MB)"
        return f"A query may use {limit}. {LIKELY_CAUSES}" if settings.EMBEDDED_POSTGRES else LIKELY_CAUSES
    if isinstance(error, errors.ConfigurationLimitExceeded) and "temp_file_limit" in str(error):
        return temporary_space_advice() if settings.EMBEDDED_POSTGRES else LIKELY_CAUSES
    return ""


def temporary_space_advice() -> str:
    return f"A query may use {settings.TEMP_SPACE_MB:,} MB of temporary space (TIERFLOW_TEMP_SPACE_MB). {LIKELY_CAUSES}"


def reason_for_stop(error: psycopg.Error, pid: int | None) -> str:
    """Return the disk guard's message if the error means that it has just ended this backend."""
    if not isinstance(error, psycopg.OperationalError) or error.sqlstate not in (None, errors.AdminShutdown.sqlstate):
        return ""
    query = "delete from tierflow.stopped_queries where pid = %s returning message"
    try:
        with connect_as_owner() as owner:
            return next((message for (message,) in owner.execute(query, [pid])), "")
    except psycopg.OperationalError:
        return ""
