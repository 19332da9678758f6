"""What the columns of a query are made from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from tasks.lineage.hops import Point

MAX_EXPRESSIONS = 12


@dataclass(frozen=True, slots=True)
class Origin:
    sources: frozenset[Point] = frozenset()
    expressions: tuple[str, ...] = ()
    """One for each branch of a union."""
    definitions: tuple[str, ...] = ()
    """What the names in those stand for, from CTEs and subqueries, such as `net = amount - tax`."""
    is_hidden: bool = False
    """Whether it may have sources that the text does not show."""

    @classmethod
    def stored(cls, table: Point, column: str) -> "Origin":
        return cls(frozenset([table.at(column)]), (column,))


HIDDEN = Origin(is_hidden=True)


def first_texts(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(islice(dict.fromkeys(texts), MAX_EXPRESSIONS))


def merged(origins: Sequence[Origin]) -> Origin:
    return Origin(
        frozenset(chain.from_iterable(each.sources for each in origins)),
        first_texts(chain.from_iterable(each.expressions for each in origins)),
        first_texts(chain.from_iterable(each.definitions for each in origins)),
        any(each.is_hidden for each in origins),
    )


@dataclass(slots=True)
class Rows:
    """A table or the result of a query."""

    columns: list[tuple[str, Origin]] = field(default_factory=list)
    other: Callable[[str], Origin] | None = None
    """Gives the origin of any further column, if the columns are not all known."""

    @classmethod
    def stored(cls, table: Point, columns: Iterable[str]) -> "Rows":
        return cls([(name, Origin.stored(table, name)) for name in columns])

    @classmethod
    def unknown(cls) -> "Rows":
        return cls([], lambda name: HIDDEN)

    def find(self, name: str) -> Origin | None:
        """Return the origin of a known column. The other engines ignore case, so an exact match only comes first."""
        exact = next((origin for each, origin in self.columns if each == name), None)
        return exact or next((origin for each, origin in self.columns if each.lower() == name.lower()), None)

    def get(self, name: str) -> Origin:
        return self.find(name) or (self.other(name) if self.other else HIDDEN)

    def whole(self) -> Origin:
        return merged([origin for _, origin in self.columns] + [HIDDEN] * bool(self.other))

    def renamed(self, names: Sequence[str]) -> "Rows":
        """Give new names to the first columns. Where some columns are unknown, so are the positions."""
        if not names:
            return self
        if self.other:
            return Rows([(name, HIDDEN) for name in names], Rows.unknown().other)
        first = [(name, origin) for name, (_, origin) in zip(names, self.columns, strict=False)]
        return Rows(first + self.columns[len(names) :])

    def beside(self, right: "Rows") -> "Rows":
        other = Rows.unknown().other if self.other and right.other else self.other or right.other
        return Rows(self.columns + right.columns, other)
