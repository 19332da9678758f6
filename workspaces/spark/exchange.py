"""The folder in a store through which datasets reach a cluster.

It has one Parquet file for the present version of each dataset that a query has read, and files for single queries.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from uuid import uuid4

from workspaces.columnar.copies import FILES_PREFIX, current_versions
from workspaces.errors import Refusal
from workspaces.stores.base import Store, never
from workspaces.stores.paths import EXCHANGE_FOLDER
from workspaces.warehouse.names import quoted

OUTBOX = ".outbox"
LEFTOVER_SECONDS = 2 * 24 * 3600
"""No query is expected to read a file for longer than this."""


def literally(url: str) -> str:
    """Return the pattern that matches only this address. Spark takes every address that it reads for a pattern."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", url)


class Exchange:
    def __init__(self, store: Store, store_url: str) -> None:
        self.outer, self.url = store, f"{store_url}/{EXCHANGE_FOLDER}"

    @cached_property
    def store(self) -> Store:
        self.outer.enter(EXCHANGE_FOLDER)
        return self.outer

    def close(self) -> None:
        self.outer.close()

    @staticmethod
    def path_of(schema: str, code: str, version: str) -> str:
        return f"versions/{schema}.{code}.{version}.parquet"

    @contextmanager
    def lending(self, source: Path) -> Iterator[str]:
        """Put a file there until the block ends, and yield its path."""
        path = f"once/{uuid4().hex}{source.suffix}"
        self.store.write(path, source)
        try:
            yield path
        finally:
            # The file must go after a cancel too.
            self.store.is_stopped = never
            with suppress(Refusal):
                self._remove(path)

    @contextmanager
    def outbox(self) -> Iterator[str]:
        """Yield the path of a folder for the cluster to create. It is deleted with the file that it is named after."""
        with NamedTemporaryFile(suffix=OUTBOX) as file, self.lending(Path(file.name)) as path:
            yield path.removesuffix(OUTBOX)

    @contextmanager
    def sample(self) -> Iterator[str]:
        """Yield the address of a small file, which shows whether a cluster sees this folder."""
        with NamedTemporaryFile(suffix=".txt") as file, self.lending(Path(file.name)) as path:
            yield f"{self.url}/{path}"

    def tidy(self) -> None:
        """Delete the versions that are outdated, and what a crash has left behind."""
        long_ago = time.time() - LEFTOVER_SECONDS
        leftovers = [*self.store.matching("once/*"), *self.store.matching("*/.tierflow-*.part")]
        unwanted = [file for file in leftovers if file.modified < long_ago]
        copies = {}
        for file in sorted(self.store.matching("versions/*.*.*.parquet"), key=lambda file: -file.modified):
            schema, code, version, *_ = file.path.removeprefix("versions/").split(".")
            copies[file] = quoted(schema, code), version
        current, replaced = current_versions({table for table, _ in copies.values()}), set()
        for file, (table, version) in copies.items():
            # A run goes on reading the files that it has listed, even when there are newer ones.
            is_of_files = version.startswith(FILES_PREFIX) and current[table] is not None
            if table in replaced if is_of_files else version != current[table]:
                unwanted.append(file)
            if file.modified < long_ago:
                replaced.add(table)
        for file in unwanted:
            with suppress(Refusal):
                self._remove(file.path)

    def _remove(self, path: str) -> None:
        if path.endswith(OUTBOX):
            self.store.remove(path.removesuffix(OUTBOX))
        self.store.remove(path)
