"""A slice binds every write of its activity."""

import pytest

from tasks.models import Run
from tests.tasks.activities import on

DATASETS = """
datasets:
  - {code: ledger, columns: {id: integer, period: text, amount: integer}, key: [id]}
  - {code: parts, columns: {id: integer, period: text, amount: integer}, key: [id], typologies: [actual, budget]}
"""
ROWS = [(1, "11", 100), (2, "12", 200), (3, None, 300)]
FILL = {"insert": "select * from (values (1, '11', 100), (2, '12', 200), (3, null, 300)) as v(id, period, amount)"}
DECEMBER = "period = '12' -- the open month"
OUTSIDE = {
    "insert": {"insert": "select 4 as id, '11' as period"},
    "merge that takes a row over": {"merge": "select 1 as id, '12' as period"},
    "merge that moves a row out": {"merge": "select 2 as id, '11' as period"},
    "merge that leaves the slice's column out": {"merge": "select 1 as id, 0 as amount"},
    "update that moves a row out": {"update": {"set": {"period": "null"}}},
    "script's update": {"sql": "update ledger set amount = 0"},
    "script's update that moves a row in": {"sql": "update ledger set period = '12' where id = 1"},
    "script's insert": {"sql": "insert into ledger values (4, '11', 0)"},
    "script's delete": {"sql": "delete from ledger where period is null"},
    "script's truncate": {"sql": "truncate ledger"},
    "script's merge": {"sql": "merge into ledger using (select 1 as k) s on id = k when matched then delete"},
    "script's CTE": {"sql": "with gone as (delete from ledger returning id) select count(*) from gone"},
    "DO block": {"sql": "do $$ begin execute 'update ledger set amount = 0 where id = 1'; end $$"},
    "reset": {"sql": "reset all; update ledger set amount = 0"},
    "write": {"python": "write([{'id': 4, 'period': '11'}])"},
    "query that writes": {"python": "list(query('update ledger set amount = 0 returning id'))"},
}


@pytest.fixture(scope="module")
def filled(installation):
    from tests.spaces import Space

    space = Space(DATASETS)
    space.define(on("ledger", FILL), on("parts", FILL, code="B", typology="actual")).run()
    return space


@pytest.mark.parametrize("operation", OUTSIDE.values(), ids=OUTSIDE)
def test_a_change_outside_the_slice_fails_and_changes_nothing(filled, operation):
    failed = filled.define(on("ledger", operation, slice=DECEMBER, update_reporting=True)).fail()
    assert "slice" in failed["error"]
    assert filled.rows("select * from ledger order by id") == ROWS


def test_the_slice_holds_through_the_parent_of_a_typology_and_in_a_debug_run(filled):
    script = {"sql": "update parts set amount = 0 where typology = 'actual'"}
    filled.define(on("parts", script, typology="actual", slice="parts.period = '12'"))
    for trigger in (Run.Trigger.MANUAL, Run.Trigger.DEBUG):
        assert "outside the slice: (" in filled.fail(trigger=trigger)["error"]


def test_changes_inside_the_slice_pass_and_bind_no_later_activity(make_space):
    space = make_space(DATASETS)
    inside = [
        {"sql": "update ledger set amount = amount + (id = 2)::integer"},
        {"merge": "select 2 as id, amount * 2 as amount from ledger where id = 2"},
        {"python": "write([{'id': 4, 'period': '12', 'amount': 4}])"},
    ]
    space.define(
        on("ledger", FILL),
        on("ledger", *inside, code="B", slice=DECEMBER),
        on("ledger", {"delete": "id = 3"}, code="C"),
    ).run()
    assert space.rows("select * from ledger order by id") == [(1, "11", 100), (2, "12", 402), (4, "12", 4)]


def test_a_slice_that_reads_its_own_dataset_is_evaluated_before_the_statement(make_space):
    space = make_space(DATASETS)
    latest = on("ledger", code="B", empty=True, slice="period = (select max(period) from ledger)")
    space.define(on("ledger", FILL), latest).run()
    assert space.column("select id from ledger order by id") == [1, 3]


def test_the_slice_still_holds_after_the_table_was_rebuilt(make_space):
    space = make_space(DATASETS)
    space.define(on("ledger", FILL), on("ledger", {"delete": "false"}, code="B", slice=DECEMBER)).run()
    space.update({"datasets": [{"code": "ledger", "columns": {"amount": "bigint", "period": "text", "id": "integer"}}]})
    assert "slice" in space.define(on("ledger", {"sql": "delete from ledger"}, slice=DECEMBER)).fail()["error"]


def test_an_error_in_the_slice_is_reported_at_its_place(filled):
    failed = filled.define(on("ledger", {"sql": "select 1"}, slice="true and\n  perod = '12'")).fail()
    assert "(slice, line 2, column 3)" in failed["error"]
