"""Keeping an attempt's exported files, with the deliveries that its commit will make due."""

import hashlib
from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.db import transaction
from django.db.models import F

from tasks.execution.activity.attempt import Attempt
from tasks.models import FileDelivery, RunFile, Step
from tasks.operations.base import ExportedFile
from tasks.production.stores import refuse_productions_store
from workspaces.accounts.recipients import address_of
from workspaces.errors import Refusal
from workspaces.exports.space import check_file_size
from workspaces.files.options import MEGABYTE
from workspaces.files.storage import store
from workspaces.models import Environment, Workspace
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.base import StoreConnector
from workspaces.utilities.supervision import Supervisor, supervised

MAX_MAIL_BYTES = 15 * MEGABYTE
MAX_FILES = 1000


class Writing(Supervisor):
    def __init__(self, attempt: Attempt, file: IO[bytes]) -> None:
        self.attempt, self.file = attempt, file

    def check(self) -> None:
        self.attempt.stop_if_asked()
        check_file_size(self.file.tell())


def keep_file(attempt: Attempt, wanted: ExportedFile, write: Callable[[IO[bytes]], int]) -> None:
    """Save the file in the application's database.

    Both databases share one write-ahead log, so the activity's commit also makes the file durable.
    """
    try:
        deliveries = list(deliveries_of(attempt, wanted))
        owed = [each for each in deliveries if each.state == FileDelivery.State.PENDING]
        refuse_repeat(attempt, wanted.path, [each.store for each in deliveries if each.store])
        with TemporaryFile(prefix="tierflow-") as file:
            with supervised(supervisor := Writing(attempt, file)):
                rows = write(file)
            supervisor.check()
            if file.tell() > MAX_MAIL_BYTES and any(each.recipient for each in owed):
                raise Refusal(
                    f"{wanted.path} has over {MAX_MAIL_BYTES // MEGABYTE} MB, which is too much for an e-mail. "
                    "Export fewer rows, or deliver it to a store."
                )
            save(attempt, wanted, file, rows, deliveries)
    except Refusal as refusal:
        where = wanted.place + attempt.pass_suffix
        raise Refusal(str(refusal) if wanted.place in str(refusal) else f"In {where}: {refusal}") from None
    if owed:
        attempt.record["has_deliveries"] = True


def deliveries_of(attempt: Attempt, wanted: ExportedFile) -> Iterator[FileDelivery]:
    """Yield the deliveries. What production could not deliver is refused now, while nothing has been changed."""
    run = attempt.context.run
    if run.test:
        return
    in_development = run.environment == Environment.DEV

    def delivery(reason_to_withhold: str, **destination: str) -> FileDelivery:
        note = "A debug run delivers nothing." if run.is_debug else reason_to_withhold
        state = FileDelivery.State.WITHHELD if note else FileDelivery.State.PENDING
        return FileDelivery(state=state, note=note, resumes=run.resumes, **destination)

    if name := (in_development and wanted.dev_store) or wanted.store:
        usable_connector(run.workspace, name, StoreConnector)  # type: ignore[type-abstract]
        if in_development and wanted.dev_store and not run.is_debug:
            refuse_productions_store(run.workspace, name)
        lacks_own = in_development and not wanted.dev_store
        yield delivery("Development does not deliver to production's store." if lacks_own else "", store=name)
    addresses = set()
    for recipient in wanted.recipients:
        mail = delivery("Development sends no e-mail." if in_development else "", recipient=recipient)
        try:
            address = mail_address(run.workspace, recipient).lower()
        except Refusal as refusal:
            if mail.state == FileDelivery.State.PENDING:
                raise
            attempt.warn(f"In production, {wanted.place} would fail: {refusal}")
            address = recipient
        if address not in addresses:
            addresses.add(address)
            yield mail


def mail_address(workspace: Workspace, recipient: str) -> str:
    address = address_of(workspace, recipient)
    if not settings.EMAIL_HOST:
        raise Refusal("No mail server is set up. Ask a system administrator to set TIERFLOW_EMAIL_HOST.")
    return address


def refuse_repeat(attempt: Attempt, path: str, stores: list[str]) -> None:
    """Raise if the file would replace another one of the same run, as in a loop that forgets its value."""
    own = RunFile.objects.filter(step=attempt.claim.id, token=attempt.claim.token)
    if own.count() >= MAX_FILES:
        raise Refusal(f"An activity can export {MAX_FILES:,} files. Repeat the activity, and not the operation.")
    others = RunFile.objects.filter(
        run=attempt.claim.run_id,
        deliveries__store__in=stores,
        token=F("step__token"),
        step__superseded=False,
        step__state__in=[Step.State.RUNNING, Step.State.SUCCEEDED],
    )
    if own.filter(path=path).exists() or others.filter(path=path).exists():
        raise Refusal(
            f"This run has already exported {path}, and one file would replace the other. Give each its own name. "
            "In a loop, put one of the loop's values into it."
        )


@transaction.atomic
def save(attempt: Attempt, wanted: ExportedFile, file: IO[bytes], rows: int, deliveries: list[FileDelivery]) -> None:
    run, claim, size = attempt.context.run, attempt.claim, file.tell()
    kept = RunFile(run=run, step_id=claim.id, token=claim.token, path=wanted.path, size=size, rows=rows)
    kept.subject, kept.message = wanted.subject, wanted.message
    file.seek(0)
    kept.sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    kept.stored = store(run.workspace, file, kept.name, size, settings.EXPORT_MB * MEGABYTE)
    kept.save()
    for delivery in deliveries:
        delivery.file = kept
    FileDelivery.objects.bulk_create(deliveries)
