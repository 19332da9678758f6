"""Which items a file has, and which stored ones it lacks."""

from collections.abc import Iterable
from typing import Any

from tasks.workspace_file.renames import Entry
from tasks.workspace_file.schema import DatasetEntry, WorkspaceFile
from tasks.workspace_file.state import IDENTITIES, Item, State

EMPTIED: dict[str, Any] = {"description": "", "partition_by": "", "seed": False}
EMPTIED |= dict.fromkeys(("key", "typologies", "indexes", "shared_with", "stewards"), ())
"""The keys of a dataset that pruning removes. A shorter `history` removes rows, so a file must ask for that."""
LASTING = {
    "workspace": ("distributed", "four_eyes", "calendar"),
    "global": ("dev_value", "controlled", "group", "description"),
    "dataset": ("history", "files", "view"),
    "dtp": ("order",),
}
"""The keys that an export has only if they are set, and that keep their values if a file leaves them out."""


class Contents:
    def __init__(self, file: WorkspaceFile, renames: list[Entry]) -> None:
        self.file, self.renames = file, renames
        self.entries: dict[Item, Any] = {Item("member", name.lower()): None for name in file.members}
        self.entries |= {Item("template", entry.code): entry for entry in file.templates}
        for kind, entries in (("global", file.globals), ("dataset", file.datasets), ("dtp", file.dtps)):
            self.entries |= {Item(kind, getattr(entry, IDENTITIES[kind])).whole: entry for entry in entries}
        self.former = former_items(renames)

    def concerns(self, item: Item) -> bool:
        """Return whether the file has an entry for the item's object, under its present or a former code."""
        return item.whole in self.entries or item.whole in self.former or self.sets(item)

    def sets(self, item: Item) -> bool:
        """Return whether the file says what the item must be, even if only by replacing a whole DTP."""
        if item.kind == "workspace":
            return getattr(self.file, item.part, None) is not None
        if item.whole not in self.entries:
            return False
        entry = self.entries[item.whole]
        match item.kind:
            case "member":
                return True
            case "template":
                return bool(entry.has_code)
            case "dataset":
                return getattr(entry, item.part, None) is not None
            case "activity" | "dtp" if "activities" in entry.model_fields_set:
                return item.kind == "activity" or item.part != "order" or bool(entry.order)
        return item.kind != "activity" and item.part in entry.model_fields_set

    def omits(self, item: Item) -> bool:
        """Return whether the file describes the item's object, and leaves out this lasting key."""
        if item.part not in LASTING.get(item.kind, ()) or self.sets(item) or not (entry := self.entry_for(item)):
            return False
        match item.kind:
            case "dataset":
                return bool(entry.columns is not None or entry.view)
            case "dtp":
                return "activities" in entry.model_fields_set
        # A secret is controlled without saying so.
        return not (item.part == "controlled" and entry.kind == "secret")

    def entry_for(self, item: Item) -> Any:
        return self.file if item.kind == "workspace" else self.entries.get(item.whole)

    def lacking(self, state: State, importer: str) -> list[Item]:
        """Return what pruning removes. Members count only if the file has that key, and the importer never does."""
        kinds = ("dtp", "template", "dataset", *(["member"] if "members" in self.file.model_fields_set else []))
        objects = [item for kind in kinds for item in state.texts if item.kind == kind and item == item.whole]
        keys = (Item("dataset", entry.code, key) for entry in self.file.datasets for key in left_out(entry))
        return [
            *(item for item in objects if item not in self.entries and item != Item("member", importer.lower())),
            *(item for item in keys if item in state.texts),
        ]


def left_out(entry: DatasetEntry) -> list[str]:
    """An entry without columns or a query only mentions its dataset, so it leaves nothing out."""
    is_whole = entry.columns is not None or entry.view
    return [key for key in EMPTIED if is_whole and getattr(entry, key) is None]


def with_keys_emptied(file: WorkspaceFile) -> WorkspaceFile:
    entries = (each.model_copy(update={key: EMPTIED[key] for key in left_out(each)}) for each in file.datasets)
    return file.model_copy(update={"datasets": tuple(entries)})


def former_items(renames: Iterable[Entry]) -> set[Item]:
    return {Item(entry.kind, entry.old).whole for entry in renames if entry.kind != "column"}


def after_renames(item: Item, renames: Iterable[Entry]) -> Item:
    for entry in renames:
        if item.whole[:2] == (entry.kind, entry.old):
            item = item._replace(code=entry.new)
    return item
