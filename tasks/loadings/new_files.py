"""Choosing the files that a dataset has not received yet, and recording them with their rows."""

import json
from collections.abc import Sequence
from pathlib import Path

from tasks.loadings.base import LoadingActivity
from workspaces.errors import Refusal
from workspaces.sources.loaded_files import LoadedFile, loaded_among, note_same_content
from workspaces.sources.store_staging import FetchedFile
from workspaces.stores.base import Store, StoreFile
from workspaces.utilities.phrases import counted, listed


class NewFiles:
    """The run holds the target's turn, so nothing else records files for it meanwhile."""

    def __init__(self, activity: LoadingActivity, store: Store) -> None:
        self.activity, self.store, self.tables = activity, store, activity.transaction.allowed_tables
        context = self.tables.context
        self.schema, self.dataset_id = context.site.schema, context.shape(self.tables.target or "").id
        self.typology, self.run = self.tables.typology or "", context.run.pk

    def matching(self, pattern: str, scratch: Path) -> tuple[list[StoreFile], str]:
        """Return the whole files that are new, and a sentence on the others."""
        found = self.store.matching(pattern)
        paths = [file.path for file in found]
        loaded = loaded_among(self.schema, self.dataset_id, self.typology, self.store.name, paths)
        for earlier in loaded.values():
            if earlier.run == self.run and earlier.activity != self.activity.transaction.activity:
                raise self.loaded_twice(earlier.path, f"the activity {earlier.activity}")
        unknown = [file for file in found if not (file.path in loaded and is_unchanged(file, loaded[file.path]))]
        whole, growing = self.store.settle(unknown)
        for file in whole:
            if file.path in loaded:
                self.require_same_content(FetchedFile(file, scratch), loaded[file.path])
        if growing:
            names = listed([file.path for file in growing])
            self.activity.warn(f"{names} in {self.store.name} is still being written, and was left for a later run.")
        return [file for file in whole if file.path not in loaded], f"{counted(len(loaded), 'file')} had been loaded."

    def require_same_content(self, fetched: FetchedFile, earlier: LoadedFile) -> None:
        """Accept a file that was only sent again."""
        if fetched.file.size == earlier.size:
            self.store.fetch(fetched.file, fetched.path)
            if fetched.digest == earlier.digest:
                note_same_content(self.schema, self.dataset_id, earlier, fetched.file.mark)
                return
        raise Refusal(
            f"{earlier.path} in {self.store.name} has changed since run {earlier.run} loaded it, so nothing was "
            f"loaded. To load it again, delete its rows from {self.tables.target}, and choose Forget under that "
            "dataset's History › Loaded files. Otherwise restore the file, or move it away."
        )

    def record(self, files: Sequence[FetchedFile]) -> None:
        # A debug run writes a copy, so the dataset has still not received the files.
        if not self.tables.part:
            return
        transaction = self.activity.transaction
        shared = {"dataset_id": self.dataset_id, "typology": self.typology, "connection": self.store.name}
        shared |= {"run": self.run, "activity": transaction.activity}
        entries = [shared | each.file._asdict() | {"digest": each.digest} for each in files]
        statement = "select tierflow.note_loaded_files(%s, %s)"
        [(repeated,)] = transaction.flush().execute(statement, [self.tables.part, json.dumps(entries)])
        if repeated:
            raise self.loaded_twice(repeated, "an earlier loading of this activity")

    def loaded_twice(self, path: str, by: str) -> Refusal:
        return Refusal(
            f"{path} was just loaded into {self.tables.target} by {by}, and “Only new files” lets a file enter a "
            "dataset only once. Narrow the patterns, or give each loading its own dataset or typology."
        )


def is_unchanged(file: StoreFile, earlier: LoadedFile) -> bool:
    return (file.size, file.mark) == (earlier.size, earlier.mark)
