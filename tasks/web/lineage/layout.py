"""Placing the boxes of a graph in columns, so that its arrows point to the right."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from statistics import fmean

from tasks.web.workbench.plan_diagram import curve

WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN = 176, 58, 40, 16, 20
Edge = tuple[Hashable, Hashable]
Spot = tuple[int, int]


def columns_of(keys: Sequence[Hashable], before: dict[Hashable, list[Hashable]]) -> dict[Hashable, int]:
    """Put each box one column after the last that it follows. The arrow that closes a cycle does not count."""
    columns: dict[Hashable, int] = {}
    entered = set()

    def enter(key: Hashable) -> None:
        if key not in entered:
            entered.add(key)
            for each in before[key]:
                enter(each)
            columns[key] = 1 + max((columns[each] for each in before[key] if each in columns), default=-1)

    for key in keys:
        enter(key)
    return columns


def place(keys: Sequence[Hashable], edges: Collection[Edge]) -> dict[Hashable, Spot]:
    """Return the left and top of each box."""
    before, after = defaultdict(list), defaultdict(list)
    for start, end in edges:
        before[end].append(start)
        after[start].append(end)
    columns = columns_of(keys, before)
    # Pull a box towards what it leads to, where that shortens more arrows than it lengthens.
    for key in sorted(keys, key=lambda key: -columns[key]):
        if len(after[key]) >= max(1, len(before[key])):
            columns[key] = max(columns[key], min(columns[each] for each in after[key]) - 1)
    rows: dict[Hashable, int] = {}
    for column in sorted(set(columns.values())):
        members = [key for key in keys if columns[key] == column]
        wishes = {key: fmean([rows[each] for each in before[key] if each in rows] or [-1]) for key in members}
        free = 0
        for key in sorted(members, key=lambda key: (wishes[key] < 0, wishes[key])):
            rows[key] = max(free, int(wishes[key]))
            free = rows[key] + 1
    return {key: (MARGIN + columns[key] * (WIDTH + GAP_X), MARGIN + rows[key] * (HEIGHT + GAP_Y)) for key in keys}


def arrow(start: Spot, end: Spot) -> str:
    """Return an SVG path. Unless it leads to the next column, it follows the gap between two rows."""
    x, y, end_x, end_y = start[0] + WIDTH, start[1] + HEIGHT // 2, end[0] - 2, end[1] + HEIGHT // 2
    if 0 < end_x - x <= GAP_X:
        return f"M{x} {y}{curve(x, y, end_x, end_y)}"
    lane = start[1] + HEIGHT + GAP_Y // 2
    if end_x < x:
        return f"M{x} {y}h10V{lane}H{end_x - 14}V{end_y}H{end_x}"
    return f"M{x} {y}{curve(x, y, x + GAP_X, lane)}H{end_x - GAP_X}{curve(end_x - GAP_X, lane, end_x, end_y)}"
