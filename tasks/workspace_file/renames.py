"""The key renamed_from. It is an instruction and not part of a definition, so it is taken out of the file first."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tasks.renaming.renames import Kind, Rename, rename_within
from tasks.workspace_file.locating import Locator
from workspaces.datasets.changes import Change
from workspaces.errors import Refusal
from workspaces.models import User, Workspace

KEY = "renamed_from"


class Entry(NamedTuple):
    kind: Kind
    old: str
    new: str
    path: tuple[str | int, ...]
    dataset: str = ""

    @property
    def scope(self) -> tuple[str, str]:
        return self.kind, self.dataset

    @property
    def rename(self) -> Rename:
        return Rename(self.kind, f"{self.dataset}.{self.old}" if self.dataset else self.old, self.new)


def take_renames(locator: Locator) -> list[Entry]:
    """Remove the keys from the document, which need not be valid. Datasets come before their columns."""
    document, entries = locator.document, list[Entry]()
    holders = list(_holders(document)) if isinstance(document, dict) else []
    for holder, entry in holders:
        with locator.at(*entry.path):
            if not (entry.old and isinstance(entry.old, str)):
                raise Refusal(f"{KEY} must be the one name that {entry.new} had before.")
            if any(each.scope == entry.scope and (each.old, each.new) == (entry.new, entry.old) for each in entries):
                raise Refusal(f"{entry.old} and {entry.new} cannot swap their names in one import. Use a third name.")
            if any(each.scope == entry.scope and each.old == entry.old for each in entries):
                raise Refusal(f"Two entries are renamed from {entry.old}. Keep {KEY} in one of them.")
        entries.append(entry)
        # An anchor can put one mapping in several places.
        holder.pop(KEY, None)
    return entries


def _holders(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], Entry]]:
    kinds: dict[str, Kind] = {"datasets": "dataset", "dtps": "dtp"}
    for key, kind in kinds.items():
        for index, entry in enumerate(document[key] if isinstance(document.get(key), list) else ()):
            if not (isinstance(entry, dict) and isinstance(code := entry.get("code"), str)):
                continue
            if KEY in entry:
                yield entry, Entry(kind, entry[KEY], code, (key, index, KEY))
            for name, column in entry["columns"].items() if isinstance(entry.get("columns"), dict) else ():
                if isinstance(column, dict) and KEY in column:
                    yield column, Entry("column", column[KEY], name, (key, index, "columns", name), code)


def due(workspace: Workspace, entries: list[Entry]) -> list[Entry]:
    """Return the renames whose old name exists and whose new one does not, so that a file can be imported again."""
    if not entries:
        return []
    datasets = dict(workspace.datasets.filter(environment=workspace.editing_environment).values_list("code", "columns"))
    names = {"dataset": datasets.keys(), "dtp": set(workspace.dtps.values_list("code", flat=True))}
    found = ((entry, names.get(entry.kind, datasets.get(entry.dataset, ()))) for entry in entries)
    return [entry for entry, present in found if entry.old in present and entry.new not in present]


def every_code(workspace: Workspace) -> list[str]:
    return list(workspace.datasets.filter(environment=workspace.editing_environment).values_list("code", flat=True))


def import_renames(
    change: Change, actor: User, workspace: Workspace, entries: list[Entry], locator: Locator
) -> tuple[list[str], list[str], list[Entry]]:
    """Make the renames that are due, and return the descriptions of the changes, the warnings and those renames."""
    changes, warnings, made, waiting = [], [], [], list(entries)
    # One rename can free the name that the next one needs.
    while entry := next(iter(due(workspace, waiting)), None):
        waiting.remove(entry)
        made.append(entry)
        with locator.at(*entry.path):
            plan = rename_within(change, actor, workspace, entry.rename)
        changes += [plan.done, *(f"Followed it in {each.place}." for each in plan.edits)]
        warnings += plan.remaining
    return changes, warnings, made
