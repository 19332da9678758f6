"""The free space of the embedded server's disk. An outside server's disk cannot be checked."""

import shutil

from django.conf import settings

LEAST_FREE_BYTES = 128 * 2**20
"""With less, queries are stopped, because PostgreSQL shuts down if it cannot write its log."""


def free_bytes() -> int:
    return shutil.disk_usage(settings.HOME / "postgres").free


def has_room_for(size: int) -> bool:
    """Return whether this many bytes can be stored with a margin, so that nobody's query is stopped for them."""
    return not settings.EMBEDDED_POSTGRES or free_bytes() - size >= 2 * LEAST_FREE_BYTES
