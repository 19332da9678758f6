"""Exports for pages and the API. A small one is written at once, and a large one becomes a background job."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from workspaces import jobs
from workspaces.errors import Busy, Forbidden, NotFound, Refusal
from workspaces.exports.read_tables import unreadable_tables
from workspaces.exports.tally import Tally
from workspaces.files.options import LARGE_BYTES, MEGABYTE
from workspaces.models import Export, StoredFile, User, Workspace
from workspaces.permissions import Action, require
from workspaces.utilities.phrases import listed
from workspaces.utilities.supervision import Deadline, Supervisor, checkpoint, supervised
from workspaces.warehouse.names import Site

IMMEDIATE_SECONDS = 3
IMMEDIATE_CELLS = 100_000
PAGE = "Datasets › Storage › Exports"
MAX_UNFINISHED = 4
MAX_KEPT = 10
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ExportRequest:
    workspace: Workspace
    environment: str
    query: str
    name: str
    format: str

    @property
    def file_name(self) -> str:
        return f"{self.name}.{self.format}"


class _NotSmall(Refusal):
    pass


class _SmallOnly(Supervisor):
    def __init__(self, tally: Tally) -> None:
        self.tally = tally

    def check(self) -> None:
        if self.tally.cells > IMMEDIATE_CELLS or self.tally.size > LARGE_BYTES:
            raise _NotSmall


def export_if_small(actor: User, request: ExportRequest) -> IO[bytes] | None:
    """Return the complete file, or None as soon as the export turns out to be large or slow."""
    # The writers take a tenth of a second to import, which most processes never need.
    from workspaces.exports.exporting import export_rows

    tally = Tally()
    with ExitStack() as on_failure, supervised(_SmallOnly(tally), Deadline(IMMEDIATE_SECONDS, _NotSmall())):
        file = on_failure.enter_context(TemporaryFile(prefix="tierflow-"))
        try:
            export_rows(actor, request.workspace, request.environment, request.query, request.format, file, tally)
        except _NotSmall:
            return None
        file.seek(0)
        on_failure.pop_all()
    return file


@transaction.atomic
def start_export(actor: User, request: ExportRequest) -> Export:
    """Queue an export, and discard the actor's oldest ones if there are too many."""
    require(actor, Action.VIEW, request.workspace)
    if "\0" in request.query:
        raise Refusal("A query cannot contain a NUL character. Remove it.")
    User.objects.select_for_update(no_key=True).get(pk=actor.pk)
    others = up_to_date(exports_of(actor))
    if sum(each.is_busy for each in others) >= MAX_UNFINISHED:
        raise Busy(f"You have {MAX_UNFINISHED} unfinished exports. Wait, or cancel one under {PAGE}.")
    for each in others[MAX_KEPT - 1 :]:
        if not each.is_busy:
            discard(each)
    if sum(each.file.size for each in others[: MAX_KEPT - 1] if each.file) > 2 * settings.EXPORT_MB * MEGABYTE:
        raise Refusal(f"Your exports take over {2 * settings.EXPORT_MB:,} MB. Delete one under {PAGE}.")
    export = Export.objects.create(
        workspace=request.workspace, environment=request.environment, user=actor, file_name=request.file_name
    )
    jobs.start(export, {"query": request.query, "format": request.format})
    export.refresh_from_db()
    return export


def wait_for_file(export: Export) -> StoredFile:
    """Wait until the export has ended. If it fails or the wait is stopped, it is discarded."""
    with ExitStack() as on_failure:
        on_failure.callback(discard, export)
        while export.is_busy:
            checkpoint()
            time.sleep(POLL_SECONDS)
            export = find_export(export.user, export.pk)
        if not export.file:
            raise Refusal(export.message)
        on_failure.pop_all()
    return export.file


def exports_of(actor: User) -> QuerySet[Export]:
    own = Export.objects.filter(user=actor, created_at__gt=timezone.now() - Export.KEPT_FOR)
    return own.permitted(actor, Action.VIEW).select_related("file", "workspace", "user").order_by("-pk")


def up_to_date(exports: Iterable[Export]) -> list[Export]:
    """Return the exports, after marking those whose process has died as failed."""
    found = list(exports)
    for each in found:
        if each.state in Export.RUNNING:
            jobs.recover_if_interrupted(each)
    return found


def find_export(actor: User, pk: int) -> Export:
    if found := up_to_date(exports_of(actor).filter(pk=pk)):
        return found[0]
    raise NotFound(f"You have no export {pk}. It may have been deleted, or it has expired.")


def file_of(actor: User, pk: int) -> StoredFile:
    """Return an export's file, if the actor could still read everything that is in it."""
    export = find_export(actor, pk)
    if not export.file:
        raise Refusal(f"{export} is not complete yet." if export.is_busy else f"{export} failed. {export.message}")
    if lost := unreadable_tables(Site.of(export.workspace, export.environment), export.tables):
        raise Forbidden(
            f"{export} contains rows of {listed(lost)}, which this workspace can no longer read. Export again."
        )
    return export.file


@transaction.atomic
def discard(export: Export) -> None:
    """Delete an export and its file. A running one stops when it next reports its progress."""
    row = Export.objects.filter(pk=export.pk)
    StoredFile.objects.filter(pk__in=list(row.select_for_update().values_list("file", flat=True))).delete()
    row.delete()


def discard_expired(now: datetime) -> None:
    for export in Export.objects.filter(created_at__lt=now - Export.KEPT_FOR):
        discard(export)
