"""The folder in a store through which datasets reach a cluster.

It has one Parquet file for the present version of each dataset that a query has read, one for each file of a file
dataset that the cluster cannot read in place, and files for single queries.
"""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from uuid import uuid4

from workspaces.columnar.copies import current_versions
from workspaces.errors import Refusal
from workspaces.stores.base import MAX_FILES, FileExists, Store, never
from workspaces.stores.paths import EXCHANGE_FOLDER
from workspaces.warehouse.names import quoted

FOLDER_SIGN = ".folder"
"""A file with this ending stands for the folder of the same name, and is deleted together with it."""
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

    @staticmethod
    def path_of_file(schema: str, code: str, version: str) -> str:
        return f"files/{schema}.{code}/{version}.parquet"

    def copies_of_files(self, schema: str, code: str, wanted: Collection[str]) -> set[str]:
        """Return the paths of a file dataset's copies, and delete those that no run is likely to want any more."""
        folder = f"files/{schema}.{code}"
        if not (copies := self.store.matching(f"{folder}/*.parquet", most=100 * MAX_FILES)):
            with NamedTemporaryFile() as sign, suppress(FileExists):
                self.store.write(folder + FOLDER_SIGN, Path(sign.name))
        for file in copies:
            # A new one may belong to a run that has listed the files later than this one.
            if file.path not in wanted and file.modified < time.time() - LEFTOVER_SECONDS:
                self.store.remove(file.path)
        return {file.path for file in copies}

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
        with NamedTemporaryFile(suffix=FOLDER_SIGN) as file, self.lending(Path(file.name)) as path:
            yield path.removesuffix(FOLDER_SIGN)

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
        for file in [*self.store.matching("versions/*.*.*.parquet"), *self.store.matching(f"files/*.*{FOLDER_SIGN}")]:
            schema, code, version, *_ = file.path.partition("/")[2].split(".")
            copies[file] = quoted(schema, code), version
        current = current_versions({table for table, _ in copies.values()})
        for file, (table, version) in copies.items():
            if current[table] is None or (version != current[table] and not file.path.endswith(FOLDER_SIGN)):
                unwanted.append(file)
        for file in unwanted:
            with suppress(Refusal):
                self._remove(file.path)

    def _remove(self, path: str) -> None:
        if path.endswith(FOLDER_SIGN):
            self.store.remove(path.removesuffix(FOLDER_SIGN))
        self.store.remove(path)
