"""Room that is set aside on the embedded PostgreSQL's disk, so that it can recover and say why once that is full."""

import os
import shutil
import sys
from pathlib import Path

MEGABYTE = 2**20
RESERVE = 64 * MEGABYTE
GIVEN_UP_BELOW = 32 * MEGABYTE  # two segments of the write-ahead log
SET_ASIDE_ABOVE = 256 * MEGABYTE


def keep_reserve(folder: Path) -> None:
    reserve, free = folder / "reserve", shutil.disk_usage(folder).free
    if free < GIVEN_UP_BELOW:
        reserve.unlink(missing_ok=True)
    elif free > SET_ASIDE_ABOVE and sys.platform == "linux" and not reserve.exists():
        with reserve.open("xb") as file:
            os.posix_fallocate(file.fileno(), 0, RESERVE)
