"""The lineage diagram. It stays small: around a focus it shows the nearest hops, and a large workspace by DTP."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from tasks.lineage.hops import LABELS, Hop, Maker, Point
from tasks.web.lineage.layout import HEIGHT, MARGIN, WIDTH, Edge, arrow, place
from tasks.web.lineage.links import Links

MAX_BOXES = 70
GROUPS = {
    "dataset": "Other datasets",
    "file": "Loaded files",
    "upload": "Uploads",
    "connection": "Connections",
    "export": "Exports",
}


class Step(NamedTuple):
    """The box between a hop's ends: an activity or, for columns, one expression."""

    maker: Maker | None
    place: str = ""
    target: Point | None = None


@dataclass(slots=True)
class Box:
    title: str
    label: str
    detail: str = ""
    url: str = ""
    look: str = ""
    changed_at: datetime | None = None


def path_of(hop: Hop) -> list[Point | Step]:
    ends = [point for point in (hop.source, hop.target) if point]
    if (hop.target and hop.target.kind == "reporting") or (
        not (hop.maker or hop.expressions or hop.hidden) and len(ends) == 2
    ):
        return [*ends]
    step = (
        Step(hop.maker, hop.place, hop.target) if any(end.column for end in ends) or not hop.maker else Step(hop.maker)
    )
    return [each for each in (hop.source, step, hop.target) if each]


def fitting(hops: Sequence[Hop]) -> list[Hop]:
    """Return the first hops, as many as a diagram has room for."""
    keys: set[Point | Step] = set()
    for count, hop in enumerate(hops):
        keys.update(path_of(hop))
        if len(keys) > MAX_BOXES:
            return list(hops[:count])
    return list(hops)


def diagram_of(
    hops: Sequence[Hop], focus: Point | None, links: Links, changed: Mapping[Point, datetime]
) -> dict[str, Any]:
    home, boxes, edges = links.lineage.home.code, dict[Hashable, Box](), dict[Edge, None]()
    for hop in hops:
        path = path_of(hop)
        edges |= dict.fromkeys(pairwise(path))
        for key in path:
            if key not in boxes:
                boxes[key] = (
                    step_box(hop, home, links) if isinstance(key, Step) else point_box(key, home, links, changed)
                )
            if hop.hidden and isinstance(key, Step):
                boxes[key].look, boxes[key].detail = "step hidden-way", "Cannot be followed"
    for last in boxes.keys() - {start for start, _ in edges}:
        if isinstance(last, Step) and not boxes[last].detail:
            boxes[last].detail = "Only reads it"
    if focus in boxes:
        boxes[focus].look = "focus"
    return drawn(boxes, list(edges))


def step_box(hop: Hop, home: str, links: Links) -> Box:
    detail = "; ".join(hop.expressions)
    if not (maker := hop.maker):
        return Box(hop.place or "Another workspace", "", detail, look="step")
    dtp = maker._replace(code="").title(home)
    return Box(maker.code or hop.place, f"In {dtp}", detail, links.to_maker(maker), "step")


def point_box(point: Point, home: str, links: Links, changed: Mapping[Point, datetime]) -> Box:
    holder, label = point.at("").title(home), links.lineage.label(point)
    title, label = (
        (point.column, f"{holder} ({label.lower()})" if label != "Dataset" else holder)
        if point.column
        else (holder, label)
    )
    look = "" if point.kind == "dataset" else "result" if point.kind in ("reporting", "export") else "outside"
    return Box(title, label, "", links.to_point(point), look, changed.get(point.at("")))


def overview_of(hops: Sequence[Hop], links: Links) -> dict[str, Any]:
    """Draw one box for each DTP, with the datasets that it writes, and one for each kind of source and result."""
    home, groups = links.lineage.home.code, groups_of(hops)
    sizes, boxes = Counter(groups.values()), dict[Hashable, Box]()
    paths = [[*filter(None, [groups.get(hop.source), group_of(hop.maker), groups.get(hop.target)])] for hop in hops]
    keys = list(dict.fromkeys(key for path in paths for key in path))
    for key in keys[:MAX_BOXES]:
        if isinstance(key, Maker):
            boxes[key] = Box(key.dtp, "DTP", f"Datasets: {sizes[key]:,}", links.page(home, dtp=key.dtp), "step")
        else:
            look = "result" if key in (LABELS["reporting"], GROUPS["export"]) else "outside"
            boxes[key] = Box(str(key), f"{sizes[key]:,} in all", look=look)
    pairs = dict.fromkeys(pair for path in paths for pair in pairwise(path))
    edges = [(start, end) for start, end in pairs if start != end and start in boxes and end in boxes]
    return drawn(boxes, edges) | {"left_out": len(keys) - len(boxes)}


def group_of(maker: Maker | None) -> Hashable:
    return maker._replace(code="") if maker else None


def groups_of(hops: Sequence[Hop]) -> dict[Point | None, Hashable]:
    """A dataset belongs to the DTP that writes it, and a view to the group of a dataset that it reads."""
    written = {
        hop.target: group_of(hop.maker) for hop in hops if hop.maker and hop.target and hop.target.kind == "dataset"
    }
    reads = {hop.target: hop.source for hop in hops if not hop.maker and hop.source and hop.source.kind == "dataset"}

    def sources(point: Point | None) -> Iterator[Point]:
        for _ in range(len(reads) + 1):
            if point:
                yield point
                point = reads.get(point)
            else:
                return

    return {
        point: next(
            (written[each] for each in sources(point) if each in written), GROUPS.get(point.kind, LABELS[point.kind])
        )
        for point in {end for hop in hops for end in (hop.source, hop.target) if end}
    }


def drawn(boxes: Mapping[Hashable, Box], edges: Sequence[Edge]) -> dict[str, Any]:
    spots = place(list(boxes), edges)
    numbers = {key: number for number, key in enumerate(sorted(boxes, key=spots.__getitem__))}
    return {
        "width": max(left for left, _ in spots.values()) + WIDTH + MARGIN,
        "height": max(top for _, top in spots.values()) + HEIGHT + MARGIN,
        "box": {"width": WIDTH, "height": HEIGHT},
        "boxes": [(boxes[key], *spots[key]) for key in numbers],
        "arrows": [(arrow(spots[start], spots[end]), numbers[start], numbers[end]) for start, end in edges],
    }
