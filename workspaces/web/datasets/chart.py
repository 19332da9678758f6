"""The geometry for datasets/chart.html, which draws a result as bars and as lines."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any

from workspaces.datasets.amounts import names_an_identifier
from workspaces.warehouse.queries import Sample

MAX_SERIES = 5
MAX_LABELS = 12
LARGEST, SMALLEST = 1e100, 1e-100
LEFT, RIGHT, TOP, BOTTOM = 100, 1160, 12, 290
LETTER_WIDTH = 7


def chart_of(sample: Sample) -> dict[str, Any] | None:
    """The first column that holds no measure gives the labels, and each other measure is a series."""
    columns = sample.columns
    is_measure = [column.is_number and not names_an_identifier(column.name) for column in columns]
    label = 0 if all(is_measure) else is_measure.index(False)
    places = [place for place in range(len(columns)) if is_measure[place] and place != label]
    values = {place: [_number(row[place]) for row in sample.rows] for place in places[:MAX_SERIES]}
    if not (drawn := [value for series in values.values() for value in series if value is not None]):
        return None
    # Bars that do not start at zero exaggerate differences.
    ticks = _ticks(min(0, *drawn), max(0, *drawn))
    low, high = float(ticks[0]), float(ticks[-1])

    def y_of(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low)

    labels = ["NULL" if row[label] is None else str(row[label]) for row in sample.rows]
    band = (RIGHT - LEFT) / len(labels)
    centres = [LEFT + band * (number + 0.5) for number in range(len(labels))]
    along_line, width = _in_time(labels, centres), min(band * 0.8 / len(values), 56)
    series = []
    for number, (place, own) in enumerate(values.items()):
        marks, path = [], ""
        for row, value in enumerate(own):
            if value is not None:
                x, y = along_line[row], y_of(value)
                path += f"{'L' if row and own[row - 1] is not None else 'M'}{x:.1f} {y:.1f}"
                left = centres[row] + width * (number - len(values) / 2)
                bar = f"M{left:.1f} {y_of(0):.1f}V{y:.1f}h{width * 0.92:.2f}V{y_of(0):.1f}z"
                title = f"{labels[row]}, {columns[place].name}: {sample.rows[row][place]}"
                marks.append({"bar": bar, "x": f"{x:.1f}", "y": f"{y:.1f}", "title": title})
        series.append({"name": columns[place].name, "marks": marks, "path": path})
    return {
        "title": f"{', '.join(columns[place].name for place in values)} by {columns[label].name}",
        "series": series,
        "omitted": len(places) - len(values),
        "ticks": [{"y": f"{y_of(float(tick)):.1f}", "text": _tick_text(tick), "is_zero": not tick} for tick in ticks],
        "kinds": [("bar", _axis(labels, centres)), ("line", _axis(labels, along_line))],
    }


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
