"""The columnar copies on this host's disk: a folder for each dataset, with one version in it.

In a file dataset, each file has a version of its own.

A file has its final name only once it is complete, and never changes. Its users open or link it, so any file may be
deleted at any time.
"""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from django.conf import settings

from workspaces.utilities.temporary import temporary_folder
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import quoted

SPOOL = "spool"
UNUSED_SECONDS = 35 * 24 * 3600
"""A copy that a monthly run reads should survive from one run to the next."""
SPOOL_SECONDS = 24 * 3600
"""A load leaves its spool without knowing whether any engine will ask for it."""
FILES_PREFIX = "files-"
"""The start of the version of a file dataset, or of one of its files, which PostgreSQL does not know."""
SETTLING_SECONDS = 300
"""A load keeps its spool before it commits the version."""
POLL_SECONDS = 0.02


def root() -> Path:
    """Return the folder of all copies. A host that takes all its settings from the environment has no home."""
    home = settings.HOME if os.access(settings.HOME, os.W_OK) else Path(tempfile.gettempdir())
    folder: Path = settings.COLUMNAR_FOLDER or home / "columnar"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder on the disk of the copies, so that they can be linked and moved."""
    with temporary_folder(root()) as folder:
        yield folder


@dataclass(frozen=True)
class Copies:
    """The copies of one version of a dataset. Each has a kind, which is the extension of its file."""

    schema: str
    code: str
    version: str

    @cached_property
    def folder(self) -> Path:
        return root() / quote(quoted(self.schema, self.code), safe='"')

    def link(self, kind: str, destination: Path) -> bool:
        """Link the copy to a path in a scratch folder. Return whether there is such a copy."""
        try:
            destination.hardlink_to(self.folder / f"{self.version}.{kind}")
        except FileNotFoundError:
            return False
        os.utime(destination)
        return True

    @contextmanager
    def making(self, stop_if_asked: Callable[[], None]) -> Iterator[None]:
        """Wait until no other process is making a copy of the dataset."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with (self.folder / ".lock").open("w") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    stop_if_asked()
                    time.sleep(POLL_SECONDS)
            yield

    def keep(self, kind: str, made: Path) -> None:
        """Keep a file of a scratch folder, in place of the dataset's other versions and of the spool."""
        self.delete_all_but({self.version})
        (self.folder / f"{self.version}.{SPOOL}").unlink(missing_ok=True)
        self.add(kind, made)
        tidy()

    def add(self, kind: str, made: Path) -> None:
        with made.open("rb") as file:
            # After a power cut, the name must not be there without the content.
            os.fsync(file.fileno())
        with suppress(FileNotFoundError, FileExistsError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            (self.folder / f"{self.version}.{kind}").hardlink_to(made)

    def delete_all_but(self, versions: Collection[str]) -> None:
        with suppress(FileNotFoundError):
            for old in self.folder.iterdir():
                if not old.name.startswith(".") and old.stem not in versions:
                    old.unlink(missing_ok=True)


def tidy() -> None:
    """Delete the copies that are outdated or have long been unused, and then the least recently used over the limit."""
    found = []
    for path in root().glob('"*"/[!.]*'):
        with suppress(FileNotFoundError):
            status = path.stat()
            found.append((status.st_mtime, status.st_size, path))
    room, now = settings.COLUMNAR_MB * 2**20, time.time()
    current = current_versions({path.parent.name for used, _, path in found if now - used > SETTLING_SECONDS})
    for used, size, path in sorted(found, reverse=True):
        version = current.get(path.parent.name, path.stem)
        is_current = version == path.stem or (version is not None and path.stem.startswith(FILES_PREFIX))
        lifetime = SPOOL_SECONDS if path.suffix == f".{SPOOL}" else UNUSED_SECONDS
        if size > room or now - used > (lifetime if is_current else SETTLING_SECONDS):
            path.unlink(missing_ok=True)
        else:
            room -= size


def current_versions(folders: Collection[str]) -> dict[str, str | None]:
    """Return the version of the dataset of each folder or quoted name, or None if that no longer exists."""
    if not folders:
        return {}
    query = """
        select folder, case when source is not null then coalesce(tierflow.content_version(source), '') end
        from unnest(%s::text[], %s::text[]) as wanted(folder, name), to_regclass(name) as source
    """
    with connect_as_owner() as owner:
        return dict(owner.execute(query, [list(folders), list(map(unquote, folders))]).fetchall())
