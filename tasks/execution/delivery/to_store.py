"""Delivering a file to a store. It is written under a hidden name, and then gets its own."""

import hashlib
from uuid import uuid4

from django.db import transaction

from tasks.execution.delivery.tries import Postponed, Try, Unreachable
from tasks.models import FileDelivery, WrittenPath
from workspaces.errors import Refusal
from workspaces.files.storage import on_disk
from workspaces.sources.connections import open_store
from workspaces.stores.base import FileExists, Store, StoreError, StoreFile

KEPT_CONTENTS = 10


def to_store(this: Try) -> None:
    try:
        with open_store(this.run.workspace, this.delivery.store) as store:
            deliver(this, store)
    except StoreError as error:
        raise Unreachable(str(error)) from None
    except FileExists as error:
        # It appeared just now, and the next try finds out whose it is.
        raise Postponed(str(error)) from None


def deliver(this: Try, store: Store) -> None:
    delivery, file = this.delivery, this.delivery.file
    content, written = f"{file.size}:{file.sha256}", written_path(this)
    existing = store.find(file.path)
    found = content_of(store, existing, written.contents) if existing else None
    # This also keeps a worker that was given up for lost from publishing its file later.
    was_unpublished = bool(delivery.key) and store.withdraw(file.path, delivery.key)
    if delivery.is_in_doubt and found == content:
        return finish(this, written)
    if delivery.is_in_doubt and not was_unpublished:
        raise this.doubt("An interrupted try seems to have written it, but it has been moved or changed since.")
    this.note(is_in_doubt=False, key=uuid4().hex)
    if existing and found not in written.contents:
        raise Refusal(
            "A file is already there that this workspace did not write, or that someone has changed since, and it is "
            "not replaced. Move that file away."
        )
    if existing and written.file_number > file.pk:
        note = f"Run {written.run_number} has delivered a newer file to this path."
        return this.note(state=FileDelivery.State.WITHHELD, note=note, due_at=None)
    with on_disk(file.stored) as source:
        store.prepare(file.path, source, delivery.key)
        # Writing can take long, and someone may have saved the file meanwhile.
        if existing and not existing.is_same_as(store.find(file.path)):
            raise Postponed("The file in the store changed during the delivery.")
        with transaction.atomic():
            locked = WrittenPath.objects.select_for_update().get(pk=written.pk)
            earlier = [each for each in locked.contents if each not in (found, content)]
            locked.contents = [*earlier[-KEPT_CONTENTS:], *filter(None, [found]), content]
            locked.save(update_fields=["contents"])
        this.note(is_in_doubt=True)
        store.publish(file.path, source, delivery.key, replace=bool(existing))
    return finish(this, written)


def written_path(this: Try) -> WrittenPath:
    run, delivery = this.run, this.delivery
    return WrittenPath.objects.get_or_create(
        connection=run.workspace.connections.get(name=delivery.store),
        path_hash=hashlib.sha256(delivery.file.path.encode()).hexdigest(),
        workspace=run.workspace,
        environment=run.environment,
    )[0]


def content_of(store: Store, file: StoreFile, known: list[str]) -> str:
    """Return `size:sha256`. The file is read only if its size is that of a known content."""
    if not any(each.startswith(f"{file.size}:") for each in known):
        return f"{file.size}:"
    with store.on_disk(file) as path, path.open("rb") as opened:
        return f"{file.size}:{hashlib.file_digest(opened, 'sha256').hexdigest()}"


def finish(this: Try, written: WrittenPath) -> None:
    WrittenPath.objects.filter(pk=written.pk).update(file_number=this.delivery.file_id, run_number=this.run.pk)
    this.succeed()
