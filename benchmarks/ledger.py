"""A DTP of any size, with SQL like an analyst's: no two activities have the same text."""

from typing import Any

from benchmarks.shapes import refilling

ACCOUNTS = 20
COLUMNS = {"account": "integer", "day": "date", "region": "text", "amount": "numeric"}
ENTRIES = f"""
select n % {ACCOUNTS} as account, date '2026-01-01' + n % 28 as day, 'north' as region, n as amount
from generate_series(1, 100) as n
"""
QUERY = """
with recent as (
    select e.account, e.day, e.region, sum(e.amount) filter (where e.amount > -{number}) as amount
    from entries e
    where e.day <= '${{day}}' and e.region = '${{region}}'
    group by 1, 2, 3
), ranked as (
    select r.*, row_number() over (partition by r.account order by r.day desc) as place from recent r
)
select k.account, k.day, upper(k.region) as region,
       case when k.amount > {number} then round(k.amount * 0.81, 2) else coalesce(p.amount, 0) end as amount
from ranked k
left join (select account, max(amount) as amount from {source} group by account) p on p.account = k.account
where k.place = 1 and exists (select 1 from entries x where x.account = k.account)
"""


def workspace(activities: int) -> dict[str, Any]:
    """Return a workspace file's content. Run the DTP `seed` first.

    The DTP `close` has ten levels, and leaves a row for each account in each `result_N`.
    """
    width = max(1, activities // 10)
    steps = [
        refilling(
            f"result_{number % width}",
            QUERY.format(number=number, source=f"result_{(number + 1) % width}" if number >= width else "entries"),
            code=f"step_{number}",
            level=number // width,
            parameters={"day": {"value": "${yyyy-MM-dd}"}},
        )
        for number in range(activities)
    ]
    return {
        "datasets": [
            {"code": code, "columns": COLUMNS} for code in ["entries", *(f"result_{n}" for n in range(width))]
        ],
        "dtps": [
            {"code": "close", "parameters": {"region": {"default": "north"}}, "activities": steps},
            {"code": "seed", "activities": [refilling("entries", ENTRIES)]},
        ],
    }


def loop(code: str, passes: int) -> dict[str, Any]:
    """Return a DTP with a loop in which each pass adds its number to the dataset `passes`."""
    member = {
        "code": "add",
        "loop": "each",
        "target": "passes",
        "operations": [{"insert": "select ${loop_index} as n"}],
    }
    return {"code": code, "loops": [{"code": "each", "count": passes}], "activities": [member]}


PASSES = {"code": "passes", "columns": {"n": "integer"}}
