"""A store in a folder of the hosts that run Tierflow."""

import fcntl
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from django.conf import settings
from fsspec.implementations.local import LocalFileSystem

from workspaces.errors import Refusal
from workspaces.stores.base import Entry, StoreFile, TreeStore


def check_root(folder: str) -> None:
    """Raise if a store in this folder would expose Tierflow's keys, data, code or temporary files."""
    root = Path(folder).resolve()
    closed = {"Tierflow's own home": settings.HOME, "Python": sys.prefix, "/proc": "/proc", "/sys": "/sys"}
    enclosed = {"Tierflow's code": settings.BASE_DIR, "the temporary folder": os.environ.get("TMPDIR") or "/tmp"}
    for what, place in (closed | enclosed).items():
        real = Path(str(place)).resolve()
        if real.is_relative_to(root) or (what in closed and root.is_relative_to(real)):
            raise Refusal(f"{folder} cannot be a store, because it overlaps with {what}. Choose a separate folder.")


class FolderStore(TreeStore):
    @cached_property
    def fs(self) -> Any:
        # A link on the way to the root may have changed since the connection was saved.
        check_root(self.folder)
        return LocalFileSystem()

    def local_paths(self, files: Sequence[StoreFile]) -> list[Path]:
        def locate(file: StoreFile) -> Path:
            self._stop_if_closed()
            if not file.is_same_as(self._find(file.path)):
                raise self.changed(file)
            return Path(self._locate(file.path))

        return self._call(f"read {files[0].path}", lambda: list(map(locate, files))) if files else []

    @contextmanager
    def on_disk(self, file: StoreFile) -> Iterator[Path]:
        yield self.local_paths([file])[0]
        self.local_paths([file])

    def _resolve(self, location: str) -> str:
        return os.path.realpath(location)

    def _file(self, path: str, entry: Entry) -> StoreFile:
        # "created" is the time of the last change of any kind, which a copying program cannot set back.
        return StoreFile(path, entry["size"], entry["mtime"], f"{entry['mtime']} {entry['created']}")

    def _has_writer(self, file: StoreFile) -> bool:
        """Ask Linux, which refuses a read lease on a file that is open for writing. It tells only the file's owner."""

        flags = os.O_RDONLY | os.O_NONBLOCK

        def ask() -> bool:
            with suppress(OSError), os.fdopen(os.open(self._locate(file.path), flags)) as opened:
                # A writer that arrives meanwhile sends this signal. Unlike the default, it ends no process.
                fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)
                try:
                    fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                except BlockingIOError:
                    return is_local_disk(opened.fileno())
            return False

        return sys.platform == "linux" and self._call(f"read {file.path}", ask)

    def _download(self, location: str, destination: Path) -> None:
        shutil.copyfile(location, destination)

    def _make_folder(self, location: str) -> None:
        Path(location).mkdir()
        shutil.copymode(Path(location).parent, location)

    def _put(self, source: Path, location: str) -> None:
        with source.open("rb") as content, Path(location).open("xb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        # Tierflow's own files are private, but whoever may use the folder must be able to read this one.
        with suppress(OSError):
            Path(location).chmod(Path(location).parent.stat().st_mode & 0o666)

    def _rename(self, old: str, new: str, replace: bool) -> None:
        if not replace:
            try:
                return os.link(old, new)
            except OSError:
                # Some network folders have no hard links.
                if os.path.lexists(new):
                    raise FileExistsError(new) from None
        Path(old).replace(new)
        return None


def is_local_disk(descriptor: int) -> bool:
    """Return whether the file is on a block device. Network file systems refuse leases for other reasons too."""
    return os.major(os.fstat(descriptor).st_dev) != 0
