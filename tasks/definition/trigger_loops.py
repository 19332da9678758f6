"""Finding DTPs that would start each other without end."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

Part = tuple[str, str | None]


class Member(NamedTuple):
    triggers: Sequence[Mapping[str, Any]]
    writes: set[Part]
    """The dataset and typology of each target, including those of the DTPs that it calls."""


def loop_among(members: Mapping[str, Member], workspace: str) -> list[str]:
    """Return a loop as the DTPs and datasets on its way, or [] if there is none."""
    causes: dict[str, set[str]] = defaultdict(set)
    for code, member in members.items():
        for dataset, typology in member.writes:
            causes[label(dataset, typology)].add(code)
            causes[label(dataset, None)].add(code)
        for trigger in member.triggers:
            if "dataset" in trigger:
                causes[code].add(label(trigger["dataset"].removeprefix(f"{workspace}."), trigger.get("typology")))
            elif "dtp" in trigger:
                causes[code].add(trigger["dtp"])
    try:
        TopologicalSorter({node: sorted(causes[node]) for node in sorted(causes)}).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def label(dataset: str, typology: str | None) -> str:
    """Name a part. The name has a space, which no DTP's code has."""
    return f"the dataset {dataset}" + f" ({typology})" * bool(typology)


def loop_problem(loop: Sequence[str]) -> str:
    return f"These triggers would start runs without end: {' → '.join(loop)}. Remove one trigger, or change a target."
