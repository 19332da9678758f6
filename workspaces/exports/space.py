"""The limits on an export's temporary files."""

import shutil
import tempfile

from django.conf import settings

from workspaces.errors import Refusal
from workspaces.files.options import MEGABYTE

MIN_FREE_BYTES = 256 * MEGABYTE
"""An export stops while there is still room for runs, which may share its disk."""


def check_temporary_space(needed: int) -> None:
    if needed > settings.TEMP_SPACE_MB * MEGABYTE:
        raise Refusal(
            f"The export needs over {settings.TEMP_SPACE_MB:,} MB of temporary space. Export fewer rows, or choose "
            "CSV. A system administrator can raise TIERFLOW_TEMP_SPACE_MB."
        )
    check_free_space()


def check_file_size(size: int) -> None:
    check_free_space()
    if size > settings.EXPORT_MB * MEGABYTE:
        raise Refusal(
            f"The file is larger than {settings.EXPORT_MB:,} MB. Export fewer rows, or choose Parquet, which is "
            "smaller. A system administrator can raise TIERFLOW_EXPORT_MB."
        )


def check_free_space() -> None:
    if shutil.disk_usage(tempfile.gettempdir()).free < MIN_FREE_BYTES:
        raise Refusal(
            "The export was stopped, because the disk of the temporary folder is nearly full. Export fewer rows, or "
            "ask a system administrator to free some space."
        )
