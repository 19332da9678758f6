"""Placing times on the timeline."""

from dataclasses import dataclass
from datetime import datetime, timedelta

TICKS = (0, 25, 50, 75, 100)


@dataclass(frozen=True)
class Bar:
    """`x` and `width` are percentages. A step that ended before the run was resumed has only a length."""

    length: timedelta | None = None
    x: str = ""
    width: str = ""


class Axis:
    """From the run's latest start, as a pause of hours before a resume would leave only slivers."""

    def __init__(self, start: datetime | None, end: datetime) -> None:
        self.start, self.end = start or end, end
        self.length = max(end - self.start, timedelta(milliseconds=1))

    def ticks(self) -> list[timedelta]:
        return [self.length * share / 100 for share in TICKS]

    def share(self, moment: datetime) -> float:
        return min(max((moment - self.start) / self.length, 0), 1) * 100

    def bar(self, started: datetime | None, finished: datetime | None) -> Bar:
        if started is None:
            return Bar()
        finished = finished or max(self.end, started)
        if finished < self.start:
            return Bar(finished - started)
        left = self.share(started)
        return Bar(finished - started, f"{left:.2f}%", f"{max(self.share(finished) - left, 0.05):.2f}%")
