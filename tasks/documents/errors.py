"""The errors, conflicts and warnings that saving a definition can produce."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workspaces.errors import Refusal

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Place:
    """The location of a field. `path` starts at the activity's document, or else at the DTP's or the template's."""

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
    """An error of structure. `problem` is the message without its place, and `others` are further errors."""

    def __init__(self, place: Place, problem: str, others: Sequence["DefinitionError"] = ()) -> None:
        super().__init__(f"{place}: {problem}" if str(place) else problem)
        self.place, self.problem, self.others = place, problem, others


class StillInUse(DefinitionError):
    """The change would break an activity that is not part of it. `place` is in that activity."""

    def __init__(self, breakage: DefinitionError) -> None:
        where = f"{breakage.place.dtp}/{breakage.place.activity}"
        cause = breakage.problem.partition(". ")[0].removesuffix(".")
        problem = f"This would break the activity {where}, which depends on it. ({cause}.) Change {where} first."
        super().__init__(Place(), problem)
        self.place = breakage.place


class Conflict(Refusal):
    """Someone else saved first. To overwrite `stored` (None if deleted), save again with `revision`."""

    def __init__(self, what: str, stored: Mapping[str, Any] | None, revision: int | None) -> None:
        action = "deleted or renamed" if stored is None else "changed"
        super().__init__(f"Someone {action} {what} since you opened it. Compare the two versions, then save again.")
        self.stored, self.revision = stored, revision


@dataclass(frozen=True, slots=True)
class DefinitionWarning:
    """A problem that does not prevent saving. Line and column count from 1, in the field's text."""

    place: Place
    label: str
    """The field's display name, such as 'operation 2 (insert)'."""
    message: str
    line: int | None = None
    column: int | None = None

    def __str__(self) -> str:
        return f"{self.place}, {self.label}: {self.message}"


@dataclass(frozen=True)
class UnknownColumns(DefinitionWarning):
    """A dataset could not follow this query."""

    cause: str = ""
