"""List order: by level, then by code, with every activity after its upstreams and a loop as one entry."""

import heapq
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tasks.schema.spec import ActivitySpec
from workspaces.errors import Refusal


class Cycle(Refusal):
    def __init__(self, names: list[str], activity: str) -> None:
        super().__init__(f"The upstreams form a cycle: {' → '.join(names)}. Remove one of them.")
        self.activity = activity


@dataclass(frozen=True, slots=True)
class Entry:
    """An activity or, with `loop`, an activity loop with its members in their order."""

    members: tuple[ActivitySpec, ...]
    loop: str | None = None

    @property
    def name(self) -> str:
        return f"loop {self.loop}" if self.loop else self.members[0].code

    @property
    def level(self) -> int:
        return self.members[0].level


@lru_cache(maxsize=20_000)
def sort_key(level: int, code: str) -> tuple[Any, ...]:
    """Return a sort key that ignores case and reads digits as numbers.

    The exact code breaks ties, as for a1 and A01.
    """
    # A number sorts where its digits would among the other characters.
    parts = [(48, int(part)) if part.isdigit() else (ord(part), 0) for part in re.findall(r"\d+|\D", code.lower())]
    return level, tuple(parts), code


def arrange(entries: Sequence[Entry]) -> list[Entry]:
    """Sort entries by level and code, with each after its upstreams. Upstreams outside the list are ignored."""
    entries = sorted(entries, key=lambda entry: sort_key(entry.level, entry.members[0].code))
    index_of = {member.code: index for index, entry in enumerate(entries) for member in entry.members}
    graph: TopologicalSorter[int] = TopologicalSorter()
    for index, entry in enumerate(entries):
        upstreams = {index_of[code] for member in entry.members for code in member.after if code in index_of}
        graph.add(index, *(upstreams - {index} if entry.loop else upstreams))
    try:
        graph.prepare()
    except CycleError as error:
        cycle = [entries[index] for index in error.args[1]]
        raise Cycle([entry.name for entry in cycle], cycle[0].members[0].code) from None
    placed, ready = [], list[int]()
    while graph.is_active():
        for index in graph.get_ready():
            heapq.heappush(ready, index)
        placed.append(heapq.heappop(ready))
        graph.done(placed[-1])
    return [entries[index] for index in placed]


def list_order(activities: Sequence[ActivitySpec]) -> list[Entry]:
    members: dict[str | None, list[Entry]] = defaultdict(list)
    for activity in activities:
        members[activity.loop].append(Entry((activity,)))
    entries = members.pop(None, [])
    for loop, inside in members.items():
        entries.append(Entry(tuple(entry.members[0] for entry in arrange(inside)), loop))
    return arrange(entries)
