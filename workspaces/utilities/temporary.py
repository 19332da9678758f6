"""Temporary folders that are removed even if their process is killed.

A process locks each of its folders, and registers it with a link in the home. The system releases the lock however
the process ends, so a registered folder that is not locked is abandoned.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from django.conf import settings

PREFIX = ".tierflow-"
LINK_SUFFIX = ".temporary"


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private folder, by default in the system's temporary folder."""
    folder, creator = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)).resolve(), os.getpid()
    link = _registry() / f"{folder.name}{LINK_SUFFIX}"
    with ExitStack() as stack:
        try:
            # A backup must also work when the home's disk is full or read-only.
            with suppress(OSError):
                stack.enter_context(_locked(folder))
                link.symlink_to(folder)
            yield folder
        finally:
            # A forked web process leaves this block too, while the others still use the folder.
            if os.getpid() == creator:
                _remove(folder, link)


@contextmanager
def collecting_temporary_files() -> Iterator[None]:
    """Put all temporary files of this process and its forks, including those of libraries, into one such folder."""
    remove_abandoned()
    with ExitStack() as stack:
        stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
        # Most commands need no temporary file, so a full disk must not stop them here.
        with suppress(OSError):
            tempfile.tempdir = str(stack.enter_context(temporary_folder()))
        yield


def remove_abandoned() -> None:
    for link in _registry().glob(f"{PREFIX}*{LINK_SUFFIX}"):
        with suppress(OSError):
            folder = link.readlink()
            # In a shared folder, another user could have made the link.
            if link.lstat().st_uid == os.geteuid() and folder.name == link.stem:
                with suppress(FileNotFoundError), _locked(folder):
                    shutil.rmtree(folder)
                link.unlink()


def _registry() -> Path:
    """Return the folder for the links. A host that takes all its settings from the environment has no home."""
    home: Path = settings.HOME
    return home if os.access(home, os.W_OK) else Path(os.environ.get("TMPDIR") or "/tmp")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path, link: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(folder)
        link.unlink()
