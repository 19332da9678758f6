"""Lineage as the API and the command give it, and what a change of columns affects."""

from collections.abc import Collection, Sequence
from typing import Any

from tasks.lineage.hops import Hop, Point
from tasks.lineage.walking import Lineage, Reached
from workspaces.models import Dataset, Environment, User


def describe_hops(lineage: Lineage, reached: Sequence[Reached]) -> list[dict[str, Any]]:
    changed = lineage.changed_at(point for each in reached for point in (each.hop.source, each.hop.target))

    def end(point: Point | None) -> dict[str, Any] | None:
        return {**point._asdict(), "changed_at": changed.get(point.at(""))} if point else None

    return [
        {
            "direction": direction,
            "distance": distance,
            "source": end(hop.source),
            "target": end(hop.target),
            "activity": hop.maker._asdict() if hop.maker else None,
            "place": hop.place,
            "expressions": list(hop.expressions),
            "hidden": hop.hidden,
        }
        for hop, direction, distance in reached
    ]


def through(hop: Hop, home: str) -> str:
    return ", ".join(filter(None, [hop.maker.title(home) if hop.maker else "", hop.place]))


def sentence_of(reached: Reached, home: str) -> str:
    hop, way = reached.hop, through(reached.hop, home)
    source, target = (point.describe(home) if point else "" for point in (hop.source, hop.target))
    if reached.direction == "downstream" and target:
        return f"{target} is made from {source} by {way}."
    subject, verb = (target, "written") if target else (source, "read")
    return f"{subject} may be {verb} by {way}. {hop.hidden}" if hop.hidden else f"{subject} is {verb} by {way}."


def effects_of(reader: User, dataset: Dataset, columns: Collection[str], **signal: Any) -> list[str]:
    """Return one sentence for each thing that depends on these columns, in development and then in production."""
    home, lines, unseen = dataset.workspace.code, dict[str, str](), set[tuple[str, object]]()
    for environment in (Environment.DEV, Environment.PROD):
        lineage = Lineage(reader, dataset.workspace, environment, unseen)
        starts = [Point(home, "dataset", dataset.code, column) for column in columns]
        written = (Reached(hop, "upstream") for start in starts for hop in lineage.into(start) if hop.maker)
        for line in (sentence_of(each, home) for each in (*written, *lineage.walk(starts, "downstream"))):
            lines.setdefault(line, f"In production, {line}" if environment == Environment.PROD else line)
    return [*filter(None, [lineage.elsewhere]), *lines.values()]
