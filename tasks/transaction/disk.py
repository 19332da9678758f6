"""Detecting a full disk. PostgreSQL shuts down if it cannot write its log, so a query is stopped before that."""

from django.conf import settings

from workspaces.warehouse.disk import LEAST_FREE_BYTES, free_bytes

DISK_IS_FULL = "The database's disk is full, so the activity changed nothing. Make room on it, then resume the run."


def is_disk_full() -> bool:
    """Return whether the embedded server's disk is nearly full. An external server's disk cannot be checked."""
    return settings.EMBEDDED_POSTGRES and free_bytes() < LEAST_FREE_BYTES
