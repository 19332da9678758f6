"""The files that a run has exported. Whoever may read an attempt's log may see and download its files."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import F, Q, QuerySet

from tasks.models import FileDelivery, Run, RunFile, Step
from variables.access import hidden_from
from workspaces import audit
from workspaces.errors import Forbidden, NotFound
from workspaces.models import StoredFile, User
from workspaces.permissions import Action, require
from workspaces.utilities.bulk_delete import delete_in_bulk

BATCH = 100


def without_hidden(reader: User, run: Run, rows: QuerySet[Any]) -> QuerySet[Any]:
    """Leave out the rows whose `step` has a log that is hidden from the reader."""
    used = rows.exclude(step__globals_used=[]).values_list("step__globals_used", flat=True).distinct()
    hidden = hidden_from(reader, {name for names in used for name in names}, as_of=run.frozen_at)
    return rows.exclude(step__globals_used__overlap=list(hidden)) if hidden else rows


def visible_files(reader: User, run: Run) -> QuerySet[RunFile]:
    """Return the files of all attempts that committed, including those that a rerun has replaced."""
    files = without_hidden(reader, run, RunFile.objects.committed().filter(run=run))
    return files.select_related("step").defer("step__record").prefetch_related("deliveries").order_by("pk")


def content_to_download(reader: User, file: RunFile) -> StoredFile:
    if not (run := file.run) or not RunFile.objects.committed().filter(pk=file.pk).exists():
        raise NotFound(f"There is no file {file.pk}.")
    require(reader, Action.VIEW, run)
    if names := sorted(hidden_from(reader, set(file.step.globals_used), as_of=run.frozen_at)):
        raise Forbidden(
            f"The file is hidden: its activity used {', '.join(names)}, which you have no permission to use."
        )
    audit.record(reader, "file.download", f"file {file.pk} of run {run.pk}", run.workspace)
    return file.stored


def file_entries(run: Run, files: Iterable[RunFile]) -> list[dict[str, Any]]:
    return [
        {
            "id": file.pk,
            "path": file.path,
            "dtp": file.step.dtp,
            "activity": file.step.code,
            "attempt_id": file.step_id,
            "superseded": file.step.superseded,
            "size": file.size,
            "rows": file.rows,
            "sha256": file.sha256,
            "deliveries": [delivery_entry(run, file, delivery) for delivery in file.deliveries.all()],
        }
        for file in files
    ]


def delivery_entry(run: Run, file: RunFile, delivery: FileDelivery) -> dict[str, Any]:
    is_stopped = delivery.state == FileDelivery.State.PENDING and (file.step.superseded or not run.is_active)
    return {
        "store": delivery.store or None,
        "recipient": delivery.recipient or None,
        "state": "stopped" if is_stopped else delivery.state,
        "note": delivery.note or None,
        "delivered": delivery.delivered_at,
    }


def owed_deliveries(run_id: int, parent_id: int, pass_number: int) -> QuerySet[FileDelivery]:
    """Return what the activities of one pass have committed and not delivered yet."""
    steps = {"step__parent": parent_id, "step__pass_number": pass_number, "step__superseded": False}
    files = RunFile.objects.committed().filter(run=run_id, **steps)
    return FileDelivery.objects.filter(file__in=files, state__in=FileDelivery.OWED)


def discard_unused_files() -> None:
    """Delete the files of deleted runs, and of attempts that did not commit."""
    gave_up = Q(step__state__in=[Step.State.FAILED, Step.State.CANCELLED]) | ~Q(step__token=F("token"))
    unused = RunFile.objects.filter(run=None).values_list("stored", flat=True)
    ids = sorted(unused.union(RunFile.objects.filter(gave_up).values_list("stored", flat=True)))
    for start in range(0, len(ids), BATCH):
        with transaction.atomic():
            # A file's row refers to its content, so both are deleted.
            delete_in_bulk(StoredFile.objects.filter(pk__in=ids[start : start + BATCH]))
