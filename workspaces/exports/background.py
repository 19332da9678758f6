"""The background job that writes a large export and stores its file."""

from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.db import transaction

from workspaces.errors import Refusal
from workspaces.exports.exporting import export_rows
from workspaces.exports.space import check_file_size
from workspaces.exports.tally import Tally
from workspaces.files.options import MEGABYTE, Progress
from workspaces.files.storage import store
from workspaces.jobs import CANCELLED
from workspaces.models import Export
from workspaces.utilities.phrases import counted
from workspaces.utilities.supervision import Supervisor, supervised


class _JobSupervisor(Supervisor):
    """Reports the progress, which also notices a cancellation, and limits the file's size."""

    def __init__(self, progress: Progress, tally: Tally, file: IO[bytes]) -> None:
        self.progress, self.tally, self.file = progress, tally, file

    def check(self) -> None:
        if self.tally.is_complete:
            self.progress(f"Writing {counted(self.tally.rows, 'row')}", 0)
        else:
            self.progress(f"Read {counted(self.tally.rows, 'row')}" if self.tally.rows else "Running the query", 0)
        check_file_size(self.file.tell())


def write_export(export: Export, progress: Progress) -> str:
    tally, query, format = Tally(), export.arguments["query"], export.arguments["format"]
    with TemporaryFile(prefix="tierflow-") as file:
        supervisor = _JobSupervisor(progress, tally, file)
        with supervised(supervisor):
            export_rows(export.user, export.workspace, export.environment, query, format, file, tally)
        supervisor.check()
        progress("Saving the file", 0)
        size = file.tell()
        file.seek(0)
        with transaction.atomic():
            stored = store(export.workspace, file, export.file_name, size, settings.EXPORT_MB * MEGABYTE)
            if not Export.objects.filter(pk=export.pk).update(file=stored, tables=tally.tables):
                raise Refusal(CANCELLED)
    return counted(tally.rows, "row")
