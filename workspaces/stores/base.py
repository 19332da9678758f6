"""What all stores share: staying inside the root, listing by pattern, and reading or writing a file whole."""

import posixpath
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, BinaryIO, NamedTuple, TypeVar
from uuid import uuid4

from workspaces.errors import Refusal
from workspaces.files.options import MAX_FILE_BYTES, check_size
from workspaces.stores.paths import ANY_FOLDERS, WILDCARD, check_path, check_pattern, matcher
from workspaces.utilities.phrases import listed
from workspaces.utilities.supervision import checkpoint, expect_slow_work

MAX_FILES = 100_000
POLL_SECONDS = 0.1

Result = TypeVar("Result")
Entry = dict[str, Any]
"""fsspec's description of a file, folder or link."""


class StoreFile(NamedTuple):
    path: str
    size: int
    modified: float
    mark: str
    """It differs whenever the content may differ."""

    def is_same_as(self, other: "StoreFile | None") -> bool:
        return other is not None and (self.size, self.mark) == (other.size, other.mark)


class StoreError(Refusal):
    """The store could not be reached, or refused. The same request may succeed later."""


class FileExists(Refusal):
    """A file was not written, because the store already has one at its path."""


def never() -> bool:
    return False


class Store(ABC):
    """An open store. It connects at first need. Its public methods raise a Refusal, and return once `is_stopped`."""

    def __init__(self, name: str, folder: str, quiet_seconds: float = 0) -> None:
        self.name, self.folder, self.quiet_seconds = name, folder, quiet_seconds
        self.is_stopped: Callable[[], bool] = never
        self.is_closed = self.has_failed = False

    @property
    @abstractmethod
    def fs(self) -> Any:
        """The fsspec file system."""

    @abstractmethod
    def _file(self, path: str, entry: Entry) -> StoreFile: ...

    @abstractmethod
    def _download(self, location: str, destination: Path) -> None: ...

    @abstractmethod
    def _upload(self, source: Path, path: str, replace: bool) -> None:
        """Make the file appear whole. Without `replace`, raise FileExistsError if there is one."""

    def _read_range(self, location: str, start: int, length: int) -> bytes:
        return bytes(self.fs.cat_file(location, start=start, end=start + length))

    def _make_folder(self, location: str) -> None:
        """A store without real folders has nothing to do."""
        return

    def _resolve(self, location: str) -> str:
        """Return the location with all links followed."""
        return location

    def _explain(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        return getattr(error, "strerror", None) or str(error) or "the connection was lost"

    def close(self) -> None:
        self.is_closed = True

    def test(self) -> int:
        """Return the number of files and folders in the root."""
        return self._call("list its root", lambda: len(self.fs.ls(self._root)))

    def matching(self, pattern: str, most: int | None = None) -> list[StoreFile]:
        """Return the files that match, by path."""
        parts, most = check_pattern(pattern), most or MAX_FILES
        files = self._call(f"list {pattern}", lambda: list(islice(self._walk("", parts), most + 1)))
        if len(files) > most:
            raise Refusal(f"More than {most:,} files in {self.name} match {pattern}. Narrow the pattern.")
        return sorted(files)

    def find(self, path: str) -> StoreFile | None:
        """Return the file at exactly this path."""
        check_path(path)
        return self._call(f"look for {path}", lambda: self._find(path))

    def is_whole(self, file: StoreFile) -> bool:
        """Return whether nothing suggests that the file is still being written. This never waits."""
        return not self._time_to_wait(file) and not self._has_writer(file)

    def settle(self, files: Sequence[StoreFile]) -> tuple[list[StoreFile], list[StoreFile]]:
        """Return the files that are whole, and those still being written. Recent ones are watched for a while."""
        recent = {file: seconds for file in files if (seconds := self._time_to_wait(file))}
        end = time.monotonic() + max(recent.values(), default=0)
        while time.monotonic() < end:
            self._stop_if_asked()
            time.sleep(POLL_SECONDS)
        growing = {
            file
            for file in files
            if (file in recent and not file.is_same_as(self.find(file.path))) or self._has_writer(file)
        }
        return [file for file in files if file not in growing], sorted(growing)

    def all_whole(self, pattern: str) -> list[StoreFile]:
        """Return the files that match. Raise if there are none, or if one is still being written."""
        whole, growing = self.settle(self.matching(pattern))
        if growing:
            raise StoreError(
                f"{listed([file.path for file in growing])} in {self.name} is still being written, so nothing was "
                "read. Run again when it is complete, or give the activity retries."
            )
        if not whole:
            raise self.no_match(pattern)
        return whole

    def no_match(self, pattern: str) -> Refusal:
        beside = [file.path for file in self.matching(posixpath.join(posixpath.dirname(pattern), "*"))[::-1]]
        others = f" Its folder has {listed(beside)}." if beside else ""
        return Refusal(f"No file in {self.name} matches {pattern}.{others} Check the pattern, or wait for the file.")

    def fetch(self, file: StoreFile, destination: Path) -> None:
        """Copy the file as it was listed, or raise."""
        check_size(file.path, file.size, MAX_FILE_BYTES)

        def download() -> StoreFile | None:
            with suppress(FileNotFoundError):
                self._download(self._locate(file.path), destination)
            return self._find(file.path)

        if not file.is_same_as(self._call(f"read {file.path}", download)) or destination.stat().st_size != file.size:
            raise self.changed(file)

    @contextmanager
    def on_disk(self, file: StoreFile) -> Iterator[Path]:
        """Yield a local path with the content of the file as it was listed."""
        with NamedTemporaryFile(prefix="tierflow-") as copy:
            self.fetch(file, Path(copy.name))
            yield Path(copy.name)

    def local_paths(self, files: Sequence[StoreFile]) -> list[Path]:
        """Return the paths at which this host can read the files where they lie, or nothing if it cannot."""
        return []

    def read_range(self, file: StoreFile, start: int, length: int) -> bytes:
        """Return some of a file's bytes. The caller must check afterwards that the file has not changed."""

        def read() -> bytes:
            with suppress(FileNotFoundError):
                if len(data := self._read_range(self._locate(file.path), start, wanted)) == wanted:
                    return data
            raise self.changed(file)

        return self._call(f"read {file.path}", read) if (wanted := min(length, file.size - start)) > 0 else b""

    def write(self, path: str, source: Path, replace: bool = False) -> None:
        """Write a file whole or not at all, and create its folders. Without `replace`, FileExists may be raised."""
        check_path(path)
        self._call(f"write {path}", lambda: self._upload(source, path, replace))

    def read_with(self, path: str, reader: Callable[[BinaryIO], Result]) -> Result:
        """Open a file for a reader that needs only a part of it, such as a Parquet file's schema."""
        check_path(path)

        def read() -> Result:
            with self.fs.open(self._locate(path), "rb") as file:
                return reader(file)

        return self._call(f"read {path}", read)

    def remove(self, path: str) -> None:
        """Delete a file, or a folder with all its files, if it is there."""
        check_path(path)

        def delete() -> None:
            with suppress(FileNotFoundError):
                if self.fs.isdir(location := self._locate(path)):
                    self.fs.rm(location, recursive=True)
                else:
                    self.fs.rm_file(location)

        self._call(f"delete {path}", delete)

    def enter(self, folder: str) -> None:
        """Make a folder of the root the new root, and create it if necessary."""

        def descend() -> str:
            with suppress(FileExistsError):
                self._make_folder(posixpath.join(self._root, folder))
            return self._locate(folder)

        self._root = self._call(f"create the folder {folder}", descend)

    def prepare(self, path: str, source: Path, key: str) -> None:
        """Do all of `write` that nobody can see yet. `key` names the hidden file, if the store needs one."""
        return

    def publish(self, path: str, source: Path, key: str, replace: bool) -> None:
        """Do the rest of `write`, after `prepare`."""
        self.write(path, source, replace)

    def withdraw(self, path: str, key: str) -> bool:
        """Delete a prepared file. Return False if it is gone, which shows that it may have been published."""
        return True

    def changed(self, file: StoreFile) -> Refusal:
        return Refusal(
            f"{file.path} in {self.name} was changed or removed after it had been listed, so it was not used. "
            "Run again when it is complete."
        )

    def _time_to_wait(self, file: StoreFile) -> float:
        # A time in the future comes from a wrong clock, and says nothing about the file's age.
        return max(0.0, self.quiet_seconds - max(0.0, time.time() - file.modified))

    def _has_writer(self, file: StoreFile) -> bool:
        return False

    @cached_property
    def _root(self) -> str:
        """The root's real location. A missing one must not look like an empty store."""
        try:
            if self.fs.info(root := self._resolve(self.folder))["type"] == "directory":
                return root
        except FileNotFoundError:
            pass
        raise StoreError(f"The store {self.name} has no folder {self.folder}. Ask a system administrator.")

    def _locate(self, path: str) -> str:
        """Return a path's real location. Every access goes through here, so that no link leads out of the root."""
        root = self._root
        location = self._resolve(posixpath.join(root, path)) if path else root
        if not f"{location}/".startswith(f"{root.rstrip('/')}/"):
            raise Refusal(
                f"{path} in {self.name} is a link that leads out of the store, so it was not used. Remove it."
            )
        return location

    def _find(self, path: str) -> StoreFile | None:
        try:
            entry = self.fs.info(self._locate(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return self._file(path, entry) if entry["type"] == "file" else None

    def _entries(self, folder: str) -> dict[str, Entry]:
        self._stop_if_closed()
        try:
            location = self._locate(folder)
            entries = self.fs.ls(location, detail=True)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        named = {entry["name"][len(location) :].lstrip("/"): entry for entry in entries}
        return {name: entry for name, entry in named.items() if name not in ("", ".", "..") and "/" not in name}

    def _walk(self, folder: str, parts: list[str]) -> Iterator[StoreFile]:
        part, rest = parts[0], parts[1:]
        if not WILDCARD.search(part):
            path = posixpath.join(folder, part)
            yield from self._walk(path, rest) if rest else filter(None, [self._find(path)])
            return
        if part == ANY_FOLDERS:
            yield from self._walk(folder, rest)
        matches = matcher(part)
        for name, entry in self._entries(folder).items():
            if not matches(name):
                continue
            path, is_link = posixpath.join(folder, name), entry["type"] == "link" or entry.get("islink")
            if part == ANY_FOLDERS:
                # Links could lead in a circle, or to the same file twice.
                if entry["type"] == "directory" and not is_link:
                    yield from self._walk(path, parts)
            elif rest:
                if entry["type"] == "directory" or is_link:
                    yield from self._walk(path, rest)
            elif is_link or entry["type"] == "file":
                if not name.isprintable():
                    check_path(path)
                yield from filter(None, [self._find(path)]) if is_link else [self._file(path, entry)]

    def _stop_if_asked(self) -> None:
        checkpoint()
        if self.is_stopped():
            self.close()
            raise StoreError(f"The store {self.name} was still at work when it was stopped.")

    def _stop_if_closed(self, *progress: Any) -> None:
        """End work for which nobody waits any more."""
        if self.is_closed:
            raise InterruptedError("it was stopped")

    def _call(self, purpose: str, work: Callable[[], Result]) -> Result:
        """Do the work in another thread, because a server or a mounted folder that hangs must not block Cancel."""
        future: Future[Result] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        expect_slow_work()
        self._stop_if_asked()
        threading.Thread(target=run, daemon=True).start()
        while not wait([future], POLL_SECONDS).done:
            self._stop_if_asked()
        try:
            return future.result()
        except Refusal:
            raise
        except FileExistsError:
            raise FileExists(f"The store {self.name} cannot {purpose}, because that name is taken.") from None
        except Exception as error:  # The libraries' errors share no base class.
            self.has_failed = not isinstance(error, FileNotFoundError)
            cause = " ".join(self._explain(error).split()).rstrip(".")
            raise StoreError(f"The store {self.name} could not {purpose}: {cause}.") from error


class TreeStore(Store):
    """A store with real folders. A file is written under a hidden name, and gets its own once it is whole."""

    @abstractmethod
    def _put(self, source: Path, location: str) -> None: ...

    @abstractmethod
    def _rename(self, old: str, new: str, replace: bool) -> None: ...

    def prepare(self, path: str, source: Path, key: str) -> None:
        check_path(path)
        self._call(f"write {path}", lambda: self._prepare(source, path, key))

    def publish(self, path: str, source: Path, key: str, replace: bool) -> None:
        self._call(f"write {path}", lambda: self._publish(path, key, replace))

    def withdraw(self, path: str, key: str) -> bool:
        def delete() -> bool:
            try:
                self.fs.rm_file(self._hidden(path, key))
            except (FileNotFoundError, NotADirectoryError):
                return False
            return True

        check_path(path)
        return self._call(f"write {path}", delete)

    def _upload(self, source: Path, path: str, replace: bool) -> None:
        self._prepare(source, path, key := uuid4().hex)
        try:
            self._publish(path, key, replace)
        except BaseException:
            self._discard(self._hidden(path, key))
            raise

    def _hidden(self, path: str, key: str) -> str:
        return posixpath.join(self._locate(posixpath.dirname(path)), f".tierflow-{key}.part")

    def _prepare(self, source: Path, path: str, key: str) -> None:
        folders, location = path.split("/")[:-1], self._root
        for depth, folder in enumerate(folders, 1):
            # It usually exists. If it cannot be made, the next step says so.
            with suppress(OSError):
                self._make_folder(posixpath.join(location, folder))
            location = self._locate("/".join(folders[:depth]))
        hidden = self._hidden(path, key)
        try:
            self._put(source, hidden)
            self._stop_if_closed()
        except BaseException:
            self._discard(hidden)
            raise

    def _publish(self, path: str, key: str, replace: bool) -> None:
        hidden = self._hidden(path, key)
        self._rename(hidden, posixpath.join(posixpath.dirname(hidden), posixpath.basename(path)), replace)
        self._discard(hidden)

    def _discard(self, location: str) -> None:
        with suppress(Exception):
            self.fs.rm_file(location)
