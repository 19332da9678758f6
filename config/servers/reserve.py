"""Disk space that is reserved so that the embedded PostgreSQL can recover and report errors when the disk is full."""

import os
import shutil
import sys
from pathlib import Path

MEGABYTE = 2**20
RESERVE = 64 * MEGABYTE
RELEASE_BELOW = 32 * MEGABYTE  # two segments of the write-ahead log
RESERVE_ABOVE = 256 * MEGABYTE


def keep_reserve(folder: Path) -> None:
    reserve, free = folder / "reserve", shutil.disk_usage(folder).free
    if free < RELEASE_BELOW:
        reserve.unlink(missing_ok=True)
    elif free > RESERVE_ABOVE and sys.platform == "linux" and not reserve.exists():
        with reserve.open("xb") as file:
            os.posix_fallocate(file.fileno(), 0, RESERVE)
