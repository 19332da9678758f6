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


def effects_of(reader: User, dataset: Dataset, columns: Collection[str], **signal: Any) -> list[str]:
    """Return one sentence for each thing that depends on these columns, in development and then in production."""
    home, lines, unseen = dataset.workspace.code, dict[str, str](), set[tuple[str, object]]()
    for environment in (Environment.DEV, Environment.PROD):
        lineage = Lineage(reader, dataset.workspace, environment, unseen)
        starts = [Point(home, "dataset", dataset.code, column) for column in columns]
        for hop, _, _ in lineage.walk(starts, "downstream"):
            source, user = hop.source.describe(home) if hop.source else "", through(hop, home)
            if hop.target:
                line = f"{hop.target.describe(home)} is made from {source} ({user})."
            else:
                line = f"{source} may be read by {user}. {hop.hidden}" if hop.hidden else f"{source} is read by {user}."
            lines.setdefault(line, f"In production, {line}" if environment == Environment.PROD else line)
    return [*filter(None, [lineage.elsewhere]), *lines.values()]
