"""A full disk. PostgreSQL stops altogether when its log finds no room, so activities are stopped before that."""

import shutil

from django.conf import settings

LEAST_FREE_BYTES = 128 * 2**20
DISK_IS_FULL = "The database's disk is full, so the activity changed nothing. Make room on it, then resume the run."


def is_disk_full() -> bool:
    """Of the embedded server. An outside one's disk cannot be seen from here."""
    return settings.EMBEDDED_POSTGRES and shutil.disk_usage(settings.HOME / "postgres").free < LEAST_FREE_BYTES
