"""Finding DTPs that would start each other without end."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from workspaces.stores.paths import ANY_FOLDERS, matcher

Document = Mapping[str, Any]
PLACEHOLDER = re.compile(r"\$\{[^{}]*\}|\$\[[^\[\]]*\]|%%\w+%%")


class Member(NamedTuple):
    """A DTP that has triggers. No other can be part of a loop."""

    triggers: Sequence[Document]
    writes: set[tuple[str, str | None]]
    """The dataset and typology of each target."""
    deliveries: set[tuple[str, str]]
    """The store and path of each export."""

    @classmethod
    def of(cls, triggers: Sequence[Document], activities: Iterable[Document]) -> "Member":
        """`activities` includes those of the DTPs that it calls."""
        member = cls(triggers, set(), set())
        for activity in (each for each in activities if each.get("enabled", True)):
            if "target" in activity:
                member.writes.add((activity["target"], activity.get("typology")))
            exports = (each.get("export", {}) for each in activity.get("operations", ()))
            member.deliveries.update((each["connection"], each["file"]) for each in exports if "connection" in each)
        return member

    def completes(self, files: Document) -> bool:
        """Return whether its exports alone give a trigger all the files that it waits for."""
        paths = [PLACEHOLDER.sub("0", path) for store, path in self.deliveries if store == files["connection"]]
        patterns = (PLACEHOLDER.sub("*", pattern).split("/") for pattern in files["paths"])
        return all(any(matches(pattern, path.split("/")) for path in paths) for pattern in patterns)


def matches(pattern: Sequence[str], path: Sequence[str]) -> bool:
    if not (pattern and path):
        return not (pattern or path)
    if pattern[0] == ANY_FOLDERS:
        return matches(pattern[1:], path) or matches(pattern, path[1:])
    return matcher(pattern[0])(path[0]) and matches(pattern[1:], path[1:])


def loop_among(members: Mapping[str, Member], workspace: str) -> list[str]:
    """Return a loop as the DTPs and datasets on its way, or [] if there is none."""
    causes: dict[str, set[str]] = defaultdict(set)
    exporters = [code for code, member in members.items() if member.deliveries]
    for code, member in members.items():
        for dataset, typology in member.writes:
            causes[label(dataset, typology)].add(code)
            causes[label(dataset, None)].add(code)
        for trigger in member.triggers:
            if "dataset" in trigger:
                causes[code].add(label(trigger["dataset"].removeprefix(f"{workspace}."), trigger.get("typology")))
            elif "dtp" in trigger:
                causes[code].add(trigger["dtp"])
            elif "files" in trigger:
                causes[code].update(other for other in exporters if members[other].completes(trigger["files"]))
    try:
        TopologicalSorter({node: sorted(causes[node]) for node in sorted(causes)}).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def label(dataset: str, typology: str | None) -> str:
    """Name a part. The name has a space, which no DTP's code has."""
    return f"the dataset {dataset}" + f" ({typology})" * bool(typology)


def loop_problem(loop: Sequence[str]) -> str:
    return f"These triggers would start runs without end: {' → '.join(loop)}. Remove one, or change what is written."
