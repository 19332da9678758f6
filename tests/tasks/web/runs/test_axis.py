from datetime import UTC, datetime, timedelta

import pytest

from tasks.web.runs.axis import Axis


@pytest.mark.parametrize(
    ("seconds", "step"), [(0, 0.001), (0.177, 0.05), (4, 1), (100, 30), (3000, 900), (90_000, 25_200)]
)
def test_the_ticks_are_round_and_reach_the_end(seconds, step):
    start = datetime(2026, 3, 1, tzinfo=UTC)
    ticks = Axis(start, start + timedelta(seconds=seconds)).ticks()
    assert ticks == [timedelta(seconds=step) * number for number in range(5)]
