"""Writing a file that a command was asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from workspaces.errors import Refusal


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all."""
    try:
        with TemporaryDirectory(prefix=".tierflow-", dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from None
