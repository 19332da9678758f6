from datetime import datetime

import pytest

from variables.dates import RunTimes
from variables.expressions import expand
from workspaces.errors import Refusal


def expanded(text, at="2024-04-01"):
    return expand(text, RunTimes.at(datetime.fromisoformat(at), "Europe/Berlin"), {"v": "${dd}", "ss": "x"}.get)


@pytest.mark.parametrize(
    ("at", "text", "expected"),
    [
        ("2019-01-10", "${yyyymmdd -7} ${yyyy-mm -1} $[yyyy + 1] ${yy}", "20190102 2018-12 2020 19"),
        ("2024-04-01", "${add_months(YYYY-MM-DD,-1)} ${add_months(yyyyMM,12*2)}", "2024-02-29 202603"),
        ("2024-05-31", "$[quarter_first_day(MMdd,0)] $[quarter_last_day(MMdd,-1)]", "0401 0331"),
        ("2024-03-01", "$[week_first_day(MMdd,0)] $[week_last_day(dd,0)] $[month_last_day(dd,-1)]", "0226 03 29"),
        ("2026-03-29 03:00", "$[HH:mm-1/24] $[dd HH-1] $[hh24miss+3/24/60]", "01:00 28 03 030300"),
        ("2026-03-30 02:30", "$[dd HH:mm-1]", "29 03:30"),
        ("2026-10-25 03:00", "$[HH-1/24] $[HH-2/24] $[HH-1/24+0-1/24] $[dd HH-1]", "02 02 02 24 03"),
        ("2026-10-25 03:00", "$[HH:mmXXX-2/24] $[HH:mmXXX-1/24] $[HH XXX]", "02:00+02:00 02:00+01:00 03 +01:00"),
        ("2026-04-01", "$[yyyy-MM-ddTHH:mm:ssXXX] $[yyyy-MMXXX-1]", "2026-04-01T00:00:00+02:00 2026-03+01:00"),
        ("2024-04-01", "$[0] ${v} $5 $[yyyy-MM-ddTHH:00]", "$[0] ${dd} $5 2024-04-01T00:00"),
    ],
)
def test_expands(at, text, expected):
    assert expanded(text, at) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ${yyyy-MM-dx}", "character 13"),
        ("${ss}", "both"),
        ("${XXX}", "neither"),
        ("$[HHXXXXXX]", "once"),
        ("${other}", "neither"),
        ("${yyyy-MM-01}", "leading zero"),
        ("$[dd MMMM]", "twice"),
        ("$[dd+99999999999999999999]", "years"),
        ("$[HH-1/0]", "zero"),
        ("$[add_month(dd,1)]", "add_months"),
        ("$[yyyy}", "never closed"),
    ],
)
def test_refuses(text, message):
    with pytest.raises(Refusal, match=message):
        expanded(text)
