"""The caches in which a process keeps runs between their steps."""

from tasks.definition.freezing import snapshot_by_id
from tasks.execution.scope.frames import container_of, frame_of
from tasks.runs.context import context_of, definition_of
from tasks.runs.plan_cache import cache_entry


def forget_runs() -> None:
    """Clear the caches. After a crash, the database may have lost its last changes and may reuse their ids."""
    for cached in (context_of, definition_of, snapshot_by_id, frame_of, container_of, cache_entry):
        cached.cache_clear()
