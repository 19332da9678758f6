"""The time axis of a run's timeline, and the position of each bar on it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

TICKS = (0, 25, 50, 75, 100)
ROUND_STEPS = [
    *(timedelta(milliseconds=count) for count in (1, 2, 5, 10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 400, 500, 700)),
    *(
        timedelta(**{unit: count})
        for unit in ("seconds", "minutes")
        for count in (1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 45)
    ),
]


@dataclass(frozen=True)
class Bar:
    """A step's bar. `x` and `width` are percentages, and are empty if the step ended before the last resume."""

    length: timedelta | None = None
    x: str = ""
    width: str = ""


def round_step(least: timedelta) -> timedelta:
    whole_hours = timedelta(hours=ceil(least / timedelta(hours=1)))
    return next((step for step in ROUND_STEPS if step >= least), whole_hours)


def length_of(started: datetime, finished: datetime, latest_start: datetime | None) -> timedelta:
    """Return a duration. One that spans a resume counts from the run's latest start, to exclude the pause."""
    if latest_start and started < latest_start <= finished:
        return finished - latest_start
    return max(finished - started, timedelta())


class Axis:
    """A time axis that begins at the run's latest start, because a long pause would make every bar too thin."""

    def __init__(self, start: datetime | None, end: datetime) -> None:
        self.start, self.end = start or end, end
        self.length = round_step((end - self.start) / (len(TICKS) - 1)) * (len(TICKS) - 1)

    def ticks(self) -> list[timedelta]:
        return [self.length * share / 100 for share in TICKS]

    def share(self, moment: datetime) -> float:
        return min(max((moment - self.start) / self.length, 0), 1) * 100

    def bar(self, started: datetime | None, finished: datetime | None) -> Bar:
        if started is None:
            return Bar()
        finished = finished or max(self.end, started)
        length = length_of(started, finished, self.start)
        if finished < self.start:
            return Bar(length)
        left = self.share(started)
        return Bar(length, f"{left:.2f}%", f"{max(self.share(finished) - left, 0.05):.2f}%")
