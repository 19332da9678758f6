"""What a process keeps of runs between their steps."""

from tasks.definition.freezing import snapshot_by_id
from tasks.execution.context import context_of, definition_of
from tasks.execution.frames import container_of, frame_of
from tasks.execution.plans import shelf_for


def forget_runs() -> None:
    """A database that crashed may have forgotten its last changes, and may give their ids out again."""
    for cached in (context_of, definition_of, snapshot_by_id, frame_of, container_of, shelf_for):
        cached.cache_clear()
