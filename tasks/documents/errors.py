"""What a save can say: a fault refuses it, a conflict finds it stale, and a notice lets it through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workspaces.errors import Refusal

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Place:
    """A field. `path` starts at the activity's document, or else at the DTP's or the template's."""

    dtp: str | None = None
    activity: str | None = None
    template: str | None = None
    path: Path = ()

    def at(self, *path: str | int) -> "Place":
        return replace(self, path=(*self.path, *path))

    def __str__(self) -> str:
        owners = {"DTP": self.dtp, "activity": self.activity, "template": self.template}
        return ", ".join(f"{kind} {code}" for kind, code in owners.items() if code)


class DefinitionError(Refusal):
    """A fault of structure. `problem` is the message without its place, and `others` were found along with it."""

    def __init__(self, place: Place, problem: str, others: Sequence["DefinitionError"] = ()) -> None:
        super().__init__(f"{place}: {problem}" if str(place) else problem)
        self.place, self.problem, self.others = place, problem, others


class StillInUse(DefinitionError):
    """The change would break an activity that is no part of it. `place` lies in that activity."""

    def __init__(self, breakage: DefinitionError) -> None:
        where = f"{breakage.place.dtp}/{breakage.place.activity}"
        cause = breakage.problem.partition(". ")[0].removesuffix(".")
        problem = f"This would break the activity {where}, which depends on it. ({cause}.) Change {where} first."
        super().__init__(Place(), problem)
        self.place = breakage.place


class Conflict(Refusal):
    """Someone else saved first. To overwrite `stored` (None: it is gone), save again with `revision`."""

    def __init__(self, what: str, stored: Mapping[str, Any] | None, revision: int | None) -> None:
        deed = "deleted or renamed" if stored is None else "changed"
        super().__init__(f"Someone {deed} {what} since you opened it. Compare the two versions, then save again.")
        self.stored, self.revision = stored, revision


@dataclass(frozen=True, slots=True)
class DefinitionWarning:
    """A warning about something that was saved all the same. Line and column count from 1, in the field's text."""

    place: Place
    label: str
    """The field, for people: 'operation 2 (insert)'."""
    message: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return f"{self.place}, {self.label}: {self.message}"
