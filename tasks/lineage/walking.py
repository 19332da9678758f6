"""Walking upstream and downstream, through every workspace that the reader may see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from tasks.lineage.hops import LABELS, Hop, Point
from tasks.lineage.space import Space, columns_of
from workspaces.errors import NotFound
from workspaces.models import Share, User, Workspace
from workspaces.permissions import Action
from workspaces.utilities.phrases import counted

Direction = Literal["upstream", "downstream"]


class Reached(NamedTuple):
    hop: Hop
    direction: Direction | None = None
    distance: int = 0


@dataclass
class Lineage:
    """One reader's view. The caller has checked that the reader may see `home`."""

    reader: User
    home: Workspace
    environment: str
    """Other Dev-Prod workspaces are read in this environment, even if `home` does not have it."""
    unseen: set[tuple[str, object]] = field(default_factory=set)
    """The activities that a walk met in workspaces that the reader may not see. Only their number may be shown."""

    def __post_init__(self) -> None:
        self.visible = {self.home.code: True}
        self.spaces = {self.home.code: self.open(self.home)}
        self.guests: dict[str, dict[str, list[str]]] = {}

    def open(self, workspace: Workspace) -> Space:
        return Space(workspace, self.environment if workspace.is_dev_prod else workspace.editing_environment)

    def space(self, code: str) -> Space:
        if code not in self.spaces:
            self.spaces[code] = self.open(Workspace.objects.get(code=code))
        return self.spaces[code]

    def may_see(self, code: str) -> bool:
        if code not in self.visible:
            self.visible[code] = Workspace.objects.permitted(self.reader, Action.VIEW).filter(code=code).exists()
        return self.visible[code]

    def find(self, name: str) -> Point:
        """Return the dataset or column that `dataset` or `dataset.column` names."""
        (code, dot, column), space = name.partition("."), self.space(self.home.code)
        if code not in space.datasets:
            raise NotFound(f"There is no dataset {code}. Write a dataset's code, or dataset.column.")
        if dot and column not in (columns := columns_of(space.datasets[code])):
            raise NotFound(f"The dataset {code} has no column {column}. It has {', '.join(columns[:30]) or 'none'}.")
        return space.point(code).at(column)

    def label(self, point: Point) -> str:
        dataset = self.space(point.workspace).datasets.get(point.name) if point.kind == "dataset" else None
        return "View" if dataset and dataset.view else LABELS[point.kind]

    def everything(self) -> list[Reached]:
        return [Reached(hop) for hop in dict.fromkeys(self.space(self.home.code).all_hops())]

    def around(self, start: Point, only: Direction | None = None) -> list[Reached]:
        directions: list[Direction] = [only] if only else ["upstream", "downstream"]
        return [each for direction in directions for each in self.walk([start], direction)]

    def walk(self, starts: Iterable[Point], direction: Direction) -> Iterator[Reached]:
        """Yield each hop once, the nearest first."""
        points, distance = list(starts), 0
        seen = set(points)
        while points:
            step, distance = self.into if direction == "upstream" else self.out_of, distance + 1
            hops, points = dict.fromkeys(hop for point in points for hop in step(point)), []
            for hop in hops:
                yield Reached(hop, direction, distance)
                end = hop.source if direction == "upstream" else hop.target
                if end and end not in seen and end.kind in ("dataset", "reporting"):
                    seen.add(end)
                    points.append(end)

    def into(self, point: Point) -> Iterable[Hop]:
        if self.may_see(point.workspace):
            return self.space(point.workspace).hops_into(point)
        return [Hop(None, point, hidden="It is made in a workspace that you may not see.")]

    def out_of(self, point: Point) -> Iterator[Hop]:
        yield from self.space(point.workspace).hops_from(point)
        for guest in self.guests_of(point):
            hops = self.space(guest).hops_from(point)
            if self.may_see(guest):
                yield from hops
            else:
                self.unseen.update((guest, hop.maker) for hop in hops)

    def guests_of(self, point: Point) -> list[str]:
        if point.workspace not in self.guests:
            guests = self.guests[point.workspace] = {}
            shares = Share.objects.filter(workspace__code=point.workspace).order_by("guest__code")
            for dataset, guest in shares.values_list("dataset", "guest__code"):
                guests.setdefault(dataset, []).append(guest)
        return self.guests[point.workspace].get(point.name, [])

    @property
    def elsewhere(self) -> str:
        if not self.unseen:
            return ""
        activities = "1 activity" if len(self.unseen) == 1 else f"{len(self.unseen):,} activities"
        workspaces = counted(len({code for code, _ in self.unseen}), "workspace")
        return f"It also reaches {activities} in {workspaces} that you may not see."

    def changed_at(self, points: Iterable[Point | None]) -> dict[Point, datetime]:
        """Return when each dataset last changed, by its point without a column."""
        by_workspace = defaultdict(set)
        for point in filter(None, points):
            by_workspace[point.workspace].add(point.at(""))
        return {p: at for code, own in by_workspace.items() for p, at in self.space(code).changed_at(own).items()}
