"""A file system for DuckDB whose bytes come from the worker."""

import io
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem

from . import wire

Ask = Callable[[str, int, int], tuple[int, bytes]]
"""Returns a file's size, and as many of its bytes from an offset as were asked for."""


class ServedFiles(AbstractFileSystem):  # type: ignore[misc]
    protocol, cachable = wire.SERVED.partition(":")[0], False

    def __init__(self, ask: Ask) -> None:
        super().__init__()
        self.ask = ask

    def glob(self, path: str, **options: Any) -> list[str]:
        return [path]

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": self.ask(self.unstrip_protocol(path), 0, 0)[0]}

    def modified(self, path: str) -> datetime:
        """Other content has another address, so what DuckDB has cached is always valid."""
        return datetime(2000, 1, 1, tzinfo=UTC)

    def _open(self, path: str, **options: Any) -> "ServedFile":
        return ServedFile(self.ask, self.unstrip_protocol(path))


class ServedFile(io.RawIOBase):
    def __init__(self, ask: Ask, address: str) -> None:
        self.ask, self.address, self.position = ask, address, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        assert whence == io.SEEK_SET
        self.position = offset
        return offset

    def tell(self) -> int:
        return self.position

    def read(self, size: int = -1) -> bytes:
        end = self.position + size
        starts = range(self.position, end, wire.MAX_BYTES)
        data = b"".join(self.ask(self.address, start, min(wire.MAX_BYTES, end - start))[1] for start in starts)
        self.position += len(data)
        return data
