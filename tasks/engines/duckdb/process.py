"""A DuckDB process in the sandbox, as the worker sees it. It serves one environment of one workspace."""

import importlib.metadata
import json
import marshal
import os
import secrets
import select
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import psutil
from django.conf import settings

from tasks.engines.outside import QueryFailed
from tasks.sandbox import processes
from tasks.sandbox.limits import MB
from tasks.sandbox.mounts import Program
from tasks.sandbox.run import start_or_refuse
from tasks.sandbox.runtime import wire
from workspaces.columnar.copies import scratch_folder
from workspaces.utilities.temporary import remove_abandoned

IDLE_SECONDS = 300
"""After this time without a query, the process ends and so gives its memory back."""
POLL_SECONDS = 0.1
UNCOUNTED_MB = 512
"""DuckDB's own limit does not count the program, single values, or the rows on their way out."""
MEMORY_ADVICE = "Let the query keep fewer rows or shorter values at a time, or ask to raise TIERFLOW_DUCKDB_MEMORY_MB."

Mount = tuple[Path, int]
"""A folder and its inode. A folder that has been replaced must be mounted again."""


def mount_of(folder: Path) -> Mount:
    return folder, folder.stat().st_ino if folder.is_dir() else 0


@cache
def packages() -> list[Path]:
    """Return the files and folders of the libraries that the process imports."""
    found = set()
    for distribution in map(importlib.metadata.distribution, ("duckdb", "fsspec", "pyarrow")):
        names = {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}
        found |= {Path(str(distribution.locate_file(name))) for name in names}
    return sorted(found)


class Process(ExitStack):
    """A running process. Closing it kills it, and removes its files."""

    read_file: Callable[[str, int, int], tuple[int, bytes]]
    """Answers the running query's requests: for an address, an offset and a length, the file's size and those bytes."""

    def __init__(self, timezone: str, mounts: Collection[Mount], stop_if_asked: Callable[[], None]) -> None:
        super().__init__()
        self.mounts, self.salt, self.used_at = frozenset(mounts), secrets.token_hex(16), time.monotonic()
        self.stop_if_asked = stop_if_asked
        try:
            remove_abandoned()
            folder = self.enter_context(scratch_folder())
            self.inbox, self.spill, self.output = folder / "inputs", folder / "spill", folder / "output"
            self.inbox.mkdir()
            self.spill.mkdir()
            start_or_refuse("DuckDB", lambda is_sandboxed: self.start(timezone, is_sandboxed))
        except BaseException:
            self.close()
            raise

    def start(self, timezone: str, is_sandboxed: bool) -> None:
        self.replies, replies_end = processes.pipe(self)
        readable = [self.inbox, *sorted(folder for folder, _ in self.mounts)]
        program = Program("duckdb_server", packages(), readable, [self.spill])
        with replies_end, self.output.open("wb") as output:
            options = {"replies": replies_end.fileno(), "idle_seconds": IDLE_SECONDS, "timezone": timezone}
            started = processes.serving(program, [replies_end.fileno()], output.fileno(), is_sandboxed)
            self.process, self.pid, package_folders = self.enter_context(started)
        options |= {"packages": package_folders, "inbox": str(self.inbox), "spill": str(self.spill)}
        options |= {"memory_mb": settings.DUCKDB_MEMORY_MB, "threads": settings.DUCKDB_THREADS}
        self.send(options | {"spill_mb": settings.TEMP_SPACE_MB})
        try:
            self.receive()
        except QueryFailed:
            raise processes.NoSandbox(self.last_output or "it ended at once") from None

    @property
    def last_output(self) -> str:
        return self.output.read_text(errors="replace").strip().rpartition("\n")[2][-500:].rstrip(".")

    @property
    def is_usable(self) -> bool:
        is_running = self.process.poll() is None and time.monotonic() - self.used_at < IDLE_SECONDS - 10
        return is_running and self.inbox.is_dir() and self.spill.is_dir()

    @cached_property
    def inspected(self) -> psutil.Process:
        return psutil.Process(self.pid)

    @property
    def memory_mb(self) -> int:
        try:
            return int(self.inspected.memory_info().rss) // MB
        except psutil.Error:
            return 0

    def reserve(self, stop_if_asked: Callable[[], None]) -> None:
        """Make the process wait for the next request, however long its inputs take."""
        self.stop_if_asked = stop_if_asked
        self.send(None)

    def send(self, request: Any) -> None:
        assert self.process.stdin
        self.used_at = time.monotonic()
        # The missing reply shows that the process has ended.
        with suppress(BrokenPipeError):
            wire.write_all(self.process.stdin.fileno(), wire.message(wire.QUERY, marshal.dumps(request)))

    def receive(self) -> tuple[bytes, bytearray]:
        """Return the kind and the body of the next message. Meanwhile, enforce the limits and serve files."""
        while True:
            header = self.read(wire.HEADER_SIZE)
            kind, body = bytes(header[:1]), self.read(int.from_bytes(header[1:]))
            self.used_at = time.monotonic()
            if kind != wire.FETCH:
                return kind, body
            self.check_memory()
            address, start, length = json.loads(body)
            self.send(self.read_file(address, max(0, start), max(0, min(length, wire.MAX_BYTES))))

    def read(self, size: int) -> bytearray:
        data, listener = bytearray(), select.poll()
        listener.register(self.replies, select.POLLIN)
        while len(data) < size:
            self.stop_if_asked()
            if not listener.poll(POLL_SECONDS * 1000):
                self.check_memory()
            elif piece := os.read(self.replies.fileno(), min(size - len(data), MB)):
                data += piece
            else:
                raise QueryFailed(
                    "The DuckDB process ended unexpectedly, so nothing was changed",
                    advice="It may have been killed for lack of memory. Try again, or simplify the query.",
                )
        return data

    def check_memory(self) -> None:
        if self.memory_mb > settings.DUCKDB_MEMORY_MB + UNCOUNTED_MB:
            cause = f"DuckDB exceeded its memory limit of {settings.DUCKDB_MEMORY_MB:,} MB"
            raise QueryFailed(cause, advice=MEMORY_ADVICE)
