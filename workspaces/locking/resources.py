"""What a piece of work reads and writes, and when two of them conflict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

EVERY = "*"
VARIABLES = "$"


class Resource(NamedTuple):
    space: str
    """A schema, or a namespace of variables if it starts with VARIABLES."""
    name: str = EVERY
    typology: str = EVERY
    """Only writers name a typology. A reader reads all typologies."""

    @property
    def is_variable(self) -> bool:
        return self.space.startswith(VARIABLES)

    def __str__(self) -> str:
        if self.is_variable:
            return f"variable {self.name}"
        if self.name == EVERY:
            return f"every dataset of {self.space}"
        return f"{self.space}.{self.name}" + ("" if self.typology == EVERY else f" ({self.typology})")

    def labels(self) -> tuple[list[str], list[str]]:
        """Return the resource's own labels, and the labels that it conflicts with.

        Two resources overlap when the first list of one shares a label with the second list of the other.
        """
        whole_space, dataset = f"{self.space}.*", f"{self.space}.{self.name}"
        if self.name == EVERY:
            return [self.space, whole_space], [self.space]
        part = f"{dataset}/{self.typology}"
        conflicts = [dataset] if self.typology == EVERY else [part, f"{dataset}/*"]
        return [self.space, dataset, part], [whole_space, *conflicts]


@dataclass(frozen=True, slots=True)
class Resources:
    reads: frozenset[Resource] = frozenset()
    writes: frozenset[Resource] = frozenset()

    @classmethod
    def of(cls, reads: Iterable[Resource] = (), writes: Iterable[Resource] = ()) -> Self:
        return cls(frozenset(reads), frozenset(writes))

    @classmethod
    def union(cls, parts: Iterable["Resources"]) -> Self:
        parts = list(parts)
        return cls.of((each for part in parts for each in part.reads), (each for part in parts for each in part.writes))

    def labels(self) -> set[str]:
        """Return this work's labels. Other work conflicts with it exactly when its conflicting labels include one."""
        return {f"r {key}" for read in self.reads for key in read.labels()[0]} | {
            f"w {key}" for write in self.writes for key in write.labels()[0]
        }

    def conflicting_labels(self) -> set[str]:
        return {f"w {key}" for read in self.reads for key in read.labels()[1]} | {
            f"{mode} {key}" for write in self.writes for key in write.labels()[1] for mode in "rw"
        }

    def contested(self, other: "Resources") -> list[Resource]:
        """Return the resources over which the two conflict, for use in explanations."""
        found = set()
        for writer, other_side in ((self, other), (other, self)):
            wanted = {key for each in other_side.reads | other_side.writes for key in each.labels()[0]}
            found |= {write for write in writer.writes if not wanted.isdisjoint(write.labels()[1])}
        return sorted(found)
