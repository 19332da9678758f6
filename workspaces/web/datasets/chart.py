"""The geometry for datasets/chart.html, which draws a result as bars and as lines."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from workspaces.datasets.amounts import names_an_identifier
from workspaces.warehouse.queries import Sample

MAX_SERIES = 5
MAX_LABELS = 12
LARGEST, SMALLEST = 1e100, 1e-100
LEFT, RIGHT, TOP, BOTTOM = 100, 1160, 12, 290
LETTER_WIDTH = 7


class Figures(NamedTuple):
    title: str
    labels: list[str]
    series: list[tuple[str, list[str | None]]]
    """Each has a name, and one value for each label."""


def chart_of(sample: Sample) -> dict[str, Any] | None:
    title, labels, figures = _figures(sample)
    values = [[_number(text) for text in texts] for _, texts in figures[:MAX_SERIES]]
    if not (drawn := [value for series in values for value in series if value is not None]):
        return None
    # Bars that do not start at zero exaggerate differences.
    ticks = _ticks(min(0, *drawn), max(0, *drawn))
    low, high = float(ticks[0]), float(ticks[-1])

    def y_of(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low)

    band = (RIGHT - LEFT) / len(labels)
    centres = [LEFT + band * (number + 0.5) for number in range(len(labels))]
    along_line, width = _in_time(labels, centres), min(band * 0.8 / len(values), 56)
    series = []
    for number, ((name, texts), own) in enumerate(zip(figures, values, strict=False)):
        marks, path = [], ""
        for row, value in enumerate(own):
            if value is not None:
                x, y = along_line[row], y_of(value)
                path += f"{'L' if row and own[row - 1] is not None else 'M'}{x:.1f} {y:.1f}"
                left = centres[row] + width * (number - len(values) / 2)
                bar = f"M{left:.1f} {y_of(0):.1f}V{y:.1f}h{width * 0.92:.2f}V{y_of(0):.1f}z"
                exact = f"{labels[row]}, {name}: {texts[row]}"
                marks.append({"bar": bar, "x": f"{x:.1f}", "y": f"{y:.1f}", "title": exact})
        series.append({"name": name, "marks": marks, "path": path})
    return {
        "title": title,
        "series": series,
        "omitted": len(figures) - len(values),
        "ticks": [{"y": f"{y_of(float(tick)):.1f}", "text": _tick_text(tick), "is_zero": not tick} for tick in ticks],
        "kinds": [("bar", _axis(labels, centres)), ("line", _axis(labels, along_line))],
    }


def _figures(sample: Sample) -> Figures:
    """Each measure is a series. The labels take as many of the other columns as it needs to tell the rows apart."""
    names, rows = [column.name for column in sample.columns], sample.rows
    places = range(len(names))
    others = [at for at in places if not sample.columns[at].is_number or names_an_identifier(names[at])] or [0]
    measures = [at for at in places if at not in others]
    keys = [tuple("NULL" if row[at] is None else str(row[at]) for at in others) for row in rows]
    distinct = len(set(keys))
    count = next(n for n in range(1, len(others) + 1) if len({key[:n] for key in keys}) == distinct)
    drawn, by = (", ".join(names[at] for at in chosen) for chosen in (measures[:MAX_SERIES], others[:count]))
    if count == 2 and len(measures) == 1 and distinct == len(rows):
        # One measure by two columns, such as month and entity: the second gives the series.
        labels, groups = (list(dict.fromkeys(key[at] for key in keys)) for at in (0, 1))
        if len(groups) <= MAX_SERIES:
            cells = {key[:2]: row[measures[0]] for key, row in zip(keys, rows, strict=True)}
            series = [(group, [cells.get((label, group)) for label in labels]) for group in groups]
            return Figures(f"{drawn} by {by}", labels, series)
    series = [(names[at], [row[at] for row in rows]) for at in measures]
    return Figures(f"{drawn} by {by}", [" · ".join(key[:count]) for key in keys], series)


def _number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if abs(value) < LARGEST else None


def _ticks(low: float, high: float) -> list[Decimal]:
    """Return about five round numbers that enclose the range."""
    high = high if high - low > SMALLEST else 1
    rough = Decimal(repr((high - low) / 5))
    step = next(step for factor in (1, 2, 5, 10) if (step := Decimal(factor).scaleb(rough.adjusted())) >= rough)
    first, last = math.floor(Decimal(repr(low)) / step), math.ceil(Decimal(repr(high)) / step)
    return [step * number for number in range(first, last + 1)]


def _tick_text(tick: Decimal) -> str:
    text = f"{tick:,f}" if tick else "0"
    return text if len(text) * LETTER_WIDTH < LEFT else f"{tick.normalize():e}"


def _in_time(labels: Sequence[str], centres: list[float]) -> list[float]:
    """Space ascending dates by their distance in time, so that a missing day does not make a line steeper."""
    try:
        moments = [datetime.fromisoformat(label) for label in labels]
    except ValueError:
        return centres
    times = [moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments]
    if len(times) < 2 or any(earlier >= later for earlier, later in pairwise(times)):
        return centres
    return [centres[0] + (centres[-1] - centres[0]) * (time - times[0]) / (times[-1] - times[0]) for time in times]


def _axis(labels: Sequence[str], positions: Sequence[float]) -> list[dict[str, str]]:
    """Return the labels that fit side by side."""
    room = (RIGHT - LEFT) // min(len(labels), MAX_LABELS)
    length, shown, last = room // LETTER_WIDTH - 1, [], -math.inf
    for label, x in zip(labels, positions, strict=True):
        if x - last >= room - 1:
            shown.append({"x": f"{x:.1f}", "text": label if len(label) <= length else f"{label[: length - 1]}…"})
            last = x
    return shown
