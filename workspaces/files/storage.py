"""Storing the content of files in PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from django.db import transaction

from workspaces.errors import Refusal
from workspaces.files.options import LARGE_BYTES, MAX_STORED_BYTES, MEGABYTE, check_size
from workspaces.models import Chunk, StoredFile, Workspace
from workspaces.utilities.supervision import expect_slow_work
from workspaces.warehouse.disk import has_room_for


@transaction.atomic
def store(workspace: Workspace, file: IO[bytes], name: str, size: int, limit: int = MAX_STORED_BYTES) -> StoredFile:
    check_size(name, size, limit)
    stored = StoredFile.objects.create(workspace=workspace, name=name, size=size)
    for number, data in enumerate(iter(partial(file.read, MEGABYTE), b"")):
        # Others take space meanwhile, so one check at the start would not do.
        if size > LARGE_BYTES and not has_room_for(size - number * MEGABYTE):
            raise Refusal(
                f"The database's disk has no room for {name} ({size // MEGABYTE:,} MB), so it was not saved. Delete "
                "exports or uploads that you no longer need, or ask a system administrator to free some space."
            )
        Chunk.objects.create(file=stored, number=number, data=data)
    return stored


def content(stored: StoredFile) -> Iterator[bytes]:
    for number in range(-(-stored.size // MEGABYTE)):
        data = Chunk.objects.filter(file=stored, number=number).values_list("data", flat=True).first()
        if data is None:
            raise Refusal(f"{stored.name} was deleted while it was being read.")
        yield bytes(data)


@contextmanager
def on_disk(stored: StoredFile) -> Iterator[Path]:
    """Yield the path of a temporary copy, because readers need to seek and read the file again."""
    if stored.size > LARGE_BYTES:
        expect_slow_work()
    with NamedTemporaryFile(prefix="tierflow-") as file:
        file.writelines(content(stored))
        file.flush()
        yield Path(file.name)
