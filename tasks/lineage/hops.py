"""The parts of the lineage graph."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["dataset", "reporting", "file", "upload", "files", "connection", "export"]
LABELS: dict[Kind, str] = {
    "dataset": "Dataset",
    "reporting": "Reporting layer",
    "file": "Loaded file",
    "upload": "Upload",
    "files": "Files in a store",
    "connection": "Connection",
    "export": "Export",
}


class Point(NamedTuple):
    """Something that holds data, or one of its columns."""

    workspace: str
    kind: Kind
    name: str
    column: str = ""

    def at(self, column: str) -> "Point":
        return Point(self.workspace, self.kind, self.name, column)

    def title(self, home: str) -> str:
        """Return its name as the people of the workspace `home` write it."""
        if self.column and self.kind not in ("dataset", "reporting"):
            return f"{self.at('').title(home)}: {self.column}"
        return ".".join(filter(None, [self.workspace if self.workspace != home else "", self.name, self.column]))

    def describe(self, home: str) -> str:
        title = self.title(home)
        return title if self.kind == "dataset" else f"{title} ({LABELS[self.kind].lower()})"


class Maker(NamedTuple):
    """The activity that makes a hop. One without a code is the DTP's own loops."""

    workspace: str
    dtp: str
    code: str

    def title(self, home: str) -> str:
        name = f"{self.dtp}/{self.code}" if self.code else self.dtp
        return name if self.workspace == home else f"{self.workspace}: {name}"


@dataclass(frozen=True, slots=True)
class Hop:
    """One move of data. Without a source, the values are made up there. Without a target, they are only read."""

    source: Point | None
    target: Point | None
    maker: Maker | None = None
    place: str = ""
    """Where in the activity it happens, or what happens if no activity does it."""
    expressions: tuple[str, ...] = ()
    hidden: str = ""
    """Why the way cannot be followed from here."""


Shape = tuple[Point, tuple[str, ...]]
"""A dataset and its columns."""
