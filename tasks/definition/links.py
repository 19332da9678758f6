"""How DTPs depend on each other: calls, upstreams in another DTP, and the variables that they set."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from tasks.schema.spec import ActivitySpec


def link_uses(activity: "ActivitySpec") -> Iterator[str]:
    if activity.call:
        yield f"call:{activity.call.dtp}"
    yield from (f"after:{upstream}" for upstream in activity.after if "/" in upstream)
    for spec in activity.operations:
        yield from (f"sets:{field.scope}/{field.variable}" for field in spec.operation().variables_set)


@dataclass
class Links:
    """The DTPs that one DTP calls and waits for, and the variables that it sets."""

    calls: set[str] = field(default_factory=set)
    awaits: set[str] = field(default_factory=set)
    sets: set[tuple[str, str]] = field(default_factory=set)
    """The scope and name of each variable."""

    @classmethod
    def of(cls, uses: Iterable[str]) -> Self:
        links = cls()
        for use in uses:
            kind, _, subject = use.partition(":")
            first, _, second = subject.partition("/")
            if kind == "sets":
                links.sets.add((first, second))
            else:
                (links.calls if kind == "call" else links.awaits).add(first)
        return links


def reachable(start: str, edges: Mapping[str, Iterable[str]]) -> set[str]:
    found, pending = set(), [start]
    while pending:
        for code in edges.get(pending.pop(), ()):
            if code not in found:
                found.add(code)
                pending.append(code)
    return found
