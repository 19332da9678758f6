"""Work on one day of a large dataset must neither read nor copy the others."""

import secrets

import pytest

from tasks.debug.comparing import compare
from tasks.models import Run
from tests.cast import Cast, assert_accessible
from tests.tasks.activities import on
from workspaces.datasets.browsing import Selection
from workspaces.errors import Refusal
from workspaces.warehouse.automatic_indexes import automatic_indexes
from workspaces.warehouse.catalog import read_tables

ROWS = 20_000
COLUMNS = {"id": "integer", "day": "date", "entity": "text", "remark": "text"}
ALL_DAYS = f"""
    select i as id, date '2026-01-01' + i % 200 as day, 'E' || i % 3 as entity, repeat('x', 80) as remark
    from generate_series(1, {ROWS}) as i
"""


@pytest.fixture
def space(make_space):
    datasets = [{"code": "gl", "columns": COLUMNS, "key": ["id"]}, {"code": "total", "columns": {"n": "integer"}}]
    space = make_space({"datasets": datasets})
    space.define(on("gl", {"insert": ALL_DAYS}, update_reporting=True)).run()
    return space


def replacing(day, first_id, slice="day = '{}'", **properties):
    rows = f"select {first_id} + i as id, '{day}' as day from generate_series(0, 1) as i"
    return on("gl", {"insert": rows}, slice=slice.format(day), empty=True, **properties)


def test_replacing_a_day_gets_an_index_in_both_layers(space, owner, load):
    def indexes(schema):
        return automatic_indexes(owner, read_tables(owner, schema, ["gl"])["gl"])

    # The first test of this slice fails for a row of another week, if that is read.
    for number, slice in enumerate(["1 / (id - 5) < 9 and to_char(day, 'YYYY-MM-DD') = '{}'", "day = '{}'"], 1):
        space.define(replacing(f"2026-02-0{number}", -10 * number, slice, update_reporting=True)).run()
    assert indexes(space.code) == indexes(f"{space.code}_reporting") == [["day"]]
    assert space.rows("select count(*) from gl union all select count(*) from $WS_reporting.gl") == [(ROWS - 196,)] * 2

    report = load(space, "id,entity,day\n-1,,2026-02-01\n-2,E1,2026-01-02\n", replace_by=("day", "entity"))
    assert "in place of 36" in report[0]
    assert indexes(space.code) == [["day"], ["day", "entity"]]
    long = secrets.token_hex(3000)
    load(space, f"id,remark\n-3,{long}\n", replace_by=("remark",))
    with pytest.raises(Refusal, match="too long, so nothing was loaded"):
        load(space, f"id,entity\n-4,{long}\n", append=True)


def test_a_debug_run_copies_only_its_slices_and_sees_all_rows(space, owner):
    space.define(
        replacing("2026-02-01", -10),
        replacing("2026-02-02", -20, code="B", level=2),
        on("gl", {"delete": "id = -10"}, slice="day in ('2026-02-01', '2026-02-03')", code="C", level=3),
        on("total", {"insert": "select count(*) as n from $WS.gl"}, code="D", level=4),
    )
    run = Run.objects.get(pk=space.run(trigger="debug")["id"])
    assert space.rows("select n, (select count(*) from gl) from total", debug_run=run.pk) == [(ROWS - 197,) * 2]
    assert owner.execute(f'select count(*) from "debug${run.pk}"."gl$ slices"').fetchone() == (103,)
    assert space.column("select count(*) from gl") == [ROWS]
    assert compare(run.debug_partition, "gl", "added", Selection()).counts == {"added": 3, "removed": 200, "changed": 0}
    assert "copied only" in Cast(space.workspace).client("admin").get(f"/debug-partitions/{run.pk}/?dataset=gl").text

    assert "(id) = (1) already exists" in space.define(replacing("2026-02-01", 1)).fail(trigger="debug")["error"]
    space.update({"datasets": [{"code": "gl", "columns": COLUMNS | {"id": "bigint"}}]})


def test_a_script_does_the_same_to_copied_slices_as_to_the_real_rows(space, owner):
    space.update(
        {
            "dtps": [{"code": "main", "activities": []}],
            "datasets": [{"code": "gl", "key": [], "typologies": ["a", "b"]}],
        }
    )
    script = """
        insert into "gl$a" (id, day) select id, day from gl where id in (31, 231);
        delete from gl where typology = 'a' and id = 231;
        update "gl$a" as mine set remark = other.id from gl as other where mine.id = 31 and other.id = 1;
        update $WS.gl set entity = entity where typology = 'a' and id = 1
    """
    sliced, rows = (
        {"slice": "day = '2026-02-01'", "typology": "a"},
        "select * from gl where id in (1, 31, 231) order by id",
    )
    outside = space.define(on("gl", {"sql": 'delete from "gl$a" where id in (31, 32)'}, **sliced))
    assert "outside the slice: (32," in outside.fail(trigger="debug")["error"]
    for text, copied in ((script, 100), ('delete from "gl$a" where id = 31 returning id', None)):
        run = space.define(on("gl", {"sql": text}, **sliced)).run(trigger="debug")["id"]
        debugged, stored = space.rows(rows, debug_run=run), f'"debug${run}"."gl$ slices"'
        space.run()
        assert debugged == space.rows(rows)
        if copied:
            assert owner.execute(f"select count(*) from {stored}").fetchone() == (copied,)
    space.update({"datasets": [{"code": "gl", "typologies": ["a", "c"]}]})


def test_the_plan_marks_the_costly_part_and_suggests_its_index(space, page):
    query = "select (select count(*) from gl where gl.day = wanted.day) as n from gl as wanted where id < 30"
    script = "delete from total where n < 0; create temp table t as select 1; select * from t"
    run = Run.objects.get(pk=space.define(on("total", {"insert": query}, {"sql": script})).run()["id"])
    cast, step = Cast(space.workspace), run.steps.get(code="A")
    cast.sign_in(page, "editor")
    page.goto(f"/runs/{run.pk}/?step={step.pk}")
    page.get_by_role("link", name="Query plans").click()
    costliest = page.locator("#statement-0 tr.costliest")
    assert "Reads all of gl, 29 times" in costliest.inner_text()
    assert "Writes total" in page.locator("#statement-1").inner_text()
    assert 'relation "t" does not exist' in page.locator("#statement-3").inner_text()
    page.get_by_role("button", name="Measure operation 1").click()
    page.get_by_text("Measured:").wait_for()
    assert "Reads all of gl, 29 times" in costliest.inner_text()
    assert_accessible(page)
    page.get_by_role("link", name="Add this index").click()
    page.get_by_role("button", name="Save").click()
    page.get_by_text("added an index on (day)").wait_for()
    after = cast.client("viewer").get(f"/steps/{step.pk}/plans/").text
    assert "Reads all of gl" not in after
    assert "An index on" not in after
