import pytest

from tasks.planning.ranges import ranges_of

COLUMNS = {"day": "date", "at": "timestamptz", "n": "integer", "Name": "text"}
ROWS = """(
    select i as n, date '2025-12-01' + i / 8 as day, timestamptz '2025-12-01' + i * interval '3 hours' as at,
        i % 7 || '''' as "Name"
    from generate_series(0, 1000) as i
) as gl"""


@pytest.mark.parametrize(
    ("condition", "columns"),
    [
        ("day = '2026-01-05' and (gl.N < 300 and n % 2 = 0) -- remark", ["day", "n"]),
        ("day >= date '2026-01-01' - 1 and day < '2026-01-01'::date + interval '1 month'", ["day", "day"]),
        ("n in ('100', '20', '3') and 50.5 >= n", ["n", "n"]),
        ("\"Name\" between '1''' and '3'", ["Name"]),
        ("at::date = to_date('20260131', 'YYYYMMDD')", ["at"]),
        ("date(at) <= '2026-01-31'", ["at"]),
        ("date_trunc('month', day) = '2026-01-01 14:00+00'::timestamp - interval '14 hours'", ["day"]),
        ("to_char(at, 'YYYY-MM') in ('2026-02', '2026-01')", ["at"]),
        ("day = '2026-01-05' or n = 1", []),
        ("n = 1 and n = 2 or n = 3", []),
        ("n = 1 is not true", []),
        ("n not in (1) and not n = 2 and n not between 1 and 2 and n between symmetric 9 and 3", []),
        ("n = (select 1) and n = n and day < current_date + 9999", []),
        ("to_char(day, 'MM') = '01' and \"Name\" = E'1\\''", []),
    ],
)
def test_a_range_contains_every_row_of_its_condition(pg, condition, columns):
    ranges = ranges_of(condition, "gl", COLUMNS)
    assert [each.column for each in ranges] == columns
    within = " and ".join(each.sql for each in ranges) or "true"
    with pg.transaction():
        pg.execute("set local timezone = 'Pacific/Kiritimati'")
        [(selected, inside, candidates)] = pg.execute(
            f"select count(*) filter (where {condition}\n), count(*) filter (where ({condition}\n) and {within}),"
            f" count(*) filter (where {within}) from {ROWS}"
        )
    assert 0 < selected == inside
    assert (candidates < 1001) == bool(columns)
