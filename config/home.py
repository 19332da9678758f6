"""The folder that contains one installation's data, keys and sockets."""

import fcntl
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from config import client, environment
from workspaces.errors import Refusal

# A Unix socket's whole path has at most 103 bytes on macOS, and 107 on Linux.
LONGEST_HOME_WITH_SOCKETS = 103 - len("/sockets/.s.PGSQL.65535.lock")
BI_PORT_FILE = "postgres-port"
RESTORED_PORT_FILE = "restored-port"
"""The BI port of a restored installation, until its first start has taken it or chosen another."""

_proposed: dict[Path, str] = {}
"""The values that this process's settings use for files that do not exist yet."""


def _random_key() -> str:
    return secrets.token_hex(32)


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def locate(cls) -> "Home":
        """Return the home that the environment names. It need not exist."""
        path = Path(environment.home()).resolve()
        if os.path.isdir(path) and path.stat().st_mode & stat.S_IWOTH:  # noqa: PTH112 (is_dir raises without access)
            raise Refusal(f"Anybody can write in {path}, so keys are unsafe there. Set TIERFLOW_HOME to a new folder.")
        return cls(path)

    def create(self) -> None:
        """Create the home if necessary, and store the values that were proposed for it."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"Cannot use {self.path} as the home: {error.strerror}. Set TIERFLOW_HOME.") from error
        for name in self.missing():
            value = _proposed.pop(self.path / name)
            if self.read_or_create(name, partial(str, value)) != value:
                raise Refusal(f"Another Tierflow has just set up the home {self.path}. Try again.")

    def read_or_propose(self, name: str, make: Callable[[], str] = _random_key) -> str:
        """Return a stored value, or a new one that only `create` stores. Reading settings thus changes no file."""
        return self.read(name) or _proposed.setdefault(self.path / name, make())

    def missing(self) -> list[str]:
        return [path.name for path in _proposed if path.parent == self.path]

    def read(self, name: str) -> str:
        """Return a small file's text, or an empty string if the file does not exist."""
        try:
            return (self.path / name).read_text().strip()
        except (FileNotFoundError, NotADirectoryError):
            return ""
        except OSError as error:
            raise Refusal(f"Cannot read {self.path / name}: {error.strerror}. Run as the home's owner.") from error

    def write(self, name: str, value: str) -> None:
        with self._draft(value) as draft:
            draft.replace(self.path / name)

    def read_or_create(self, name: str, make: Callable[[], str] = _random_key) -> str:
        """Return a stored value, creating it if needed. If processes race, all get the first one's value."""
        if value := self.read(name):
            return value
        with self._draft(make()) as draft, suppress(FileExistsError):
            (self.path / name).hardlink_to(draft)
        return self.read(name)

    @contextmanager
    def _draft(self, value: str) -> Iterator[Path]:
        draft = self.path / f".draft-{secrets.token_hex(8)}"
        try:
            draft.touch(mode=0o600)
            with draft.open("w") as file:
                print(value, file=file, flush=True)
                os.fsync(file.fileno())
            yield draft
        except OSError as error:
            raise Refusal(f"Cannot write in the home {self.path}: {error.strerror}.") from error
        finally:
            draft.unlink(missing_ok=True)

    @property
    def sockets(self) -> Path:
        if len(bytes(self.path)) <= LONGEST_HOME_WITH_SOCKETS and not set(str(self.path)) & set(",?#%"):
            return self.path / "sockets"
        digest = hashlib.sha256(bytes(self.path) + self.read_or_propose("server-password").encode()).hexdigest()
        return Path("/tmp") / f"tierflow-{digest[:24]}" / "sockets"

    def make_folders(self) -> None:
        for folder in (self.path, self.path / "logs", self.sockets.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
            if folder.lstat().st_uid != os.geteuid():
                raise Refusal(f"{folder} belongs to another user. Run as that user, or set another TIERFLOW_HOME.")

    def remove_sockets(self) -> None:
        (self.path / client.SOCKET_NAME).unlink(missing_ok=True)
        shutil.rmtree(self.sockets, ignore_errors=True)
        if self.sockets.parent != self.path:
            shutil.rmtree(self.sockets.parent, ignore_errors=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the home for this process. The lock is released however the process ends."""
        with (self.path / "lock").open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refusal(
                    f"The home {self.path} is already in use. Stop that Tierflow, or set another TIERFLOW_HOME."
                ) from None
            yield
