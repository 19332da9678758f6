"""Writing a command's output file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workspaces.errors import Refusal
from workspaces.utilities.temporary import temporary_folder


@contextmanager
def atomic_write(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Open a temporary file that atomically replaces `path` when the block succeeds."""
    try:
        with temporary_folder(path.parent) as folder:
            draft = folder / "draft"
            draft.touch(mode)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror or error}.") from None
