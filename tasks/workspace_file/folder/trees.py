"""The files of a folder, on disk or in memory. A name is relative and has /, and no link is ever followed."""

import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from tasks.workspace_file.reader import MAX_BYTES
from workspaces.errors import Refusal

MAX_FILES = 100_000
TOO_MANY = f"The folder has more than {MAX_FILES:,} files. Move those that are not part of the workspace out of it."
TOO_LARGE = f"The folder's files are larger than {MAX_BYTES >> 20} MiB together. Split the workspace, or its seeds."


def is_hidden(name: str) -> bool:
    """Git, editors and macOS keep their own files under such names. `..` is among them."""
    return any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))


def not_a_file(name: str) -> Refusal:
    return Refusal(f"{name} is a link or a special file, so it could lead out of the folder. Put a copy in its place.")


class Tree(ABC):
    @abstractmethod
    def names_in(self, folder: str) -> list[str]:
        """List the files in a folder and below it, sorted, without the hidden ones."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""


class MemoryTree(Tree):
    def __init__(self, files: Mapping[str, bytes | None]) -> None:
        self.files = files
        """None stands for a link."""

    def names_in(self, folder: str) -> list[str]:
        return sorted(name for name in self.files if name.startswith(f"{folder}/") and not is_hidden(name))

    def read(self, name: str) -> bytes | None:
        if name in self.files and self.files[name] is None:
            raise not_a_file(name)
        return self.files.get(name)


class DiskTree(Tree):
    def __init__(self, root: Path) -> None:
        self.root, self.real_folders = root, {""}

    def names_in(self, folder: str) -> list[str]:
        names, waiting = list[str](), [folder] if self.has_folder(folder) else []
        while waiting:
            with self.explaining("read", inside := waiting.pop()), os.scandir(self.root / inside) as entries:
                for entry in (entry for entry in entries if not is_hidden(entry.name)):
                    name = f"{inside}/{entry.name}"
                    if entry.is_symlink() and entry.is_dir():
                        raise not_a_file(name)
                    (waiting if entry.is_dir() else names).append(name)
                    if len(names) > MAX_FILES:
                        raise Refusal(TOO_MANY)
        return sorted(names)

    def read(self, name: str) -> bytes | None:
        if not (self.has_folder(posixpath.dirname(name)) and (status := self.status(name))):
            return None
        if stat.S_ISDIR(status.st_mode):
            raise Refusal(f"{name} is a folder, and a file is needed under this name. Rename the folder.")
        if not stat.S_ISREG(status.st_mode):
            raise not_a_file(name)
        if status.st_size > MAX_BYTES:
            raise Refusal(TOO_LARGE)
        with self.explaining("read", name):
            return (self.root / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        """Replace a file in one step, so that an interruption never leaves half of it."""
        path = self.root / name
        temporary = path.with_name(f".tierflow-{token_hex(8)}")
        with self.explaining("write", name):
            if "/" not in name or not self.has_folder(posixpath.dirname(name)):
                path.parent.mkdir(parents=True, exist_ok=True)
            try:
                temporary.write_bytes(content)
                if status := self.status(name):
                    temporary.chmod(stat.S_IMODE(status.st_mode))
                temporary.replace(path)
            except BaseException:
                temporary.unlink(missing_ok=True)
                raise

    def remove(self, name: str) -> None:
        """Remove a file, and the folders that this leaves empty."""
        with self.explaining("remove", name):
            (self.root / name).unlink(missing_ok=True)
        with suppress(OSError):
            while name := posixpath.dirname(name):
                (self.root / name).rmdir()
                self.real_folders.discard(name)

    def has_folder(self, folder: str) -> bool:
        parts = folder.split("/") if folder not in self.real_folders else []
        for inside in ("/".join(parts[: count + 1]) for count in range(len(parts))):
            if (status := self.status(inside)) and stat.S_ISLNK(status.st_mode):
                raise not_a_file(inside)
            if not (status and stat.S_ISDIR(status.st_mode)):
                return False
        self.real_folders.add(folder)
        return True

    def status(self, name: str) -> os.stat_result | None:
        with self.explaining("read", name), suppress(FileNotFoundError):
            return (self.root / name).lstat()
        return None

    @contextmanager
    def explaining(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Refusal(f"Cannot {action} {self.root / name}: {error.strerror}.") from None
