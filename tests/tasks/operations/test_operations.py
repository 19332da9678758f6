from datetime import date

import pytest

from tests.tasks.activities import on, sql
from workspaces.datasets.parts import parts_of_datasets
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import Site


def test_columns_match_by_name_and_literals_take_the_columns_type(space):
    query = "select '2026-03-01' as DAY, g as id from generate_series(1, 2) g group by 1, 2 union all select null, 3;"
    result = space.define(on("t", {"insert": query})).run()
    assert space.rows("select * from t order by 1") == [
        (1, None, date(2026, 3, 1)),
        (2, None, date(2026, 3, 1)),
        (3, None, None),
    ]
    assert result.entry("A")["rows"] == {"operation 1 (insert)": 3}


def test_select_star_also_works_over_a_temporary_table(space):
    script = "create temp table log as select 'x' as v, 7 as id; select 8 as id into temp more"
    space.define(on("t", {"sql": script}, {"insert": "select * from log"}, {"insert": "table more"})).run()
    assert space.rows("select id, v from t order by 1") == [(7, "x"), (8, None)]


def test_merge_changes_only_the_columns_that_it_returns(space):
    seed = {"insert": "select 1 as id, 'old' as v, '2026-01-01' as day"}
    space.define(on("t", seed, {"merge": "select g as id, 'new' as v from generate_series(1, 2) g"})).run()
    assert space.rows("select * from t order by 1") == [(1, "new", date(2026, 1, 1)), (2, "new", None)]


def test_update_delete_and_empty_keep_to_their_typology_and_slice(space):
    fill = {"insert": "select g as id, 1 as n from generate_series(1, 4) g"}
    space.define(on("plan", fill, typology="actual"), on("plan", fill, typology="budget", code="B")).run()
    changes = [{"update": {"set": {"n": "plan.n * 10"}}}, {"delete": "id in (1, 2)"}]
    space.define(
        on("plan", *changes, typology="budget", slice="id >= 2"),
        on("plan", typology="actual", slice="id > 1", empty=True, code="B"),
    ).run()
    assert space.rows("select typology, id, n from plan order by 1, 2") == [
        ("actual", 1, 1), ("budget", 1, 1), ("budget", 3, 10), ("budget", 4, 10)
    ]  # fmt: skip


def test_the_reporting_layer_takes_only_its_typology_and_filter(space):
    fill = {"insert": "select g as id, 1 as n from generate_series(1, 2) g"}
    space.define(
        on("plan", fill, typology="actual", update_reporting=True), on("plan", fill, typology="budget", code="B")
    ).run()
    space.define(
        on("plan", {"update": {"set": {"n": "5"}}}, typology="actual", update_reporting=True, reporting_filter="id = 2")
    )
    run = space.run().run
    assert space.rows("select typology, id, n from $WS_reporting.plan order by 2") == [
        ("actual", 1, 1),
        ("actual", 2, 5),
    ]
    with connect_as_owner() as owner:
        parts = parts_of_datasets(owner, Site.of(space.workspace, "prod"), space.workspace.datasets.filter(code="plan"))
    assert {part.typology: part.published_by_run for part in parts} == {"actual": run.pk, "budget": None}


def test_a_large_aggregate_gives_the_same_rows_by_way_of_a_parallel_plan(space):
    space.define(
        on("other", {"insert": "select g % 3 as n from generate_series(1, 900000) g"}),
        on(
            "t",
            {"insert": "select n as id, count(*) as v, '2026-03-01' as day from other group by n"},
            code="B",
            slice="id < 3",
        ),
    ).run()
    assert space.rows("select id, v from t order by 1") == [(0, "300000"), (1, "300000"), (2, "300000")]


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        ({"insert": "select 1 as idd"}, ["no column idd", "Did you mean id?"]),
        ({"insert": "select 1 + 1"}, ["Column 1", "no name"]),
        ({"insert": "select 1 as id, 2 as id"}, ["twice"]),
        ({"insert": "select 1 as id\nfrom  othr"}, ["operation 2 (insert), line 2, column 7", "Did you mean other?"]),
        ({"insert": "select 1 as id) q; delete from t; --"}, ["operation 2 (insert)", "line 1"]),
        ({"insert": "select 2 as id, 2026-03-01 as day"}, ["'2022' cannot go into the column day"]),
        ({"insert": "select current_date as id"}, ["cannot go into the column id"]),
        ({"sql": "create table scratch (n int)"}, ["CREATE TEMP TABLE"]),
        ({"sql": "select\u00a01"}, ["U+00A0"]),
        ({"merge": "select 7 as id from generate_series(1, 2)"}, ["same key"]),
        ({"merge": "select null as id"}, ["key cannot be NULL"]),
        ({"merge": "select 'x' as v"}, ["lacks id"]),
        ({"update": {"set": {"v": "v || nope"}}}, ["column v, line 1, column 6"]),
        ({"sql": "select 1;\n\n  select 1 / (id - 1) from t"}, ["division by zero", "line 3, column 3"]),
        ({"sql": "do $$\nbegin\n  perform nope from t;\nend $$"}, ["nope", "line 3"]),
        ({"sql": "select 1;\ncommit"}, ["transaction", "line 2"]),
        ({"sql": "do $$ begin commit; end $$"}, ["transaction"]),
        ({"check": {"query": "select * from t", "message": "too many"}}, ["too many", '"id":1']),
        ({"check": {"query": "select setval('nope', 1)"}}, ["operation 2 (check)"]),
    ],
)
def test_an_error_names_its_place_and_changes_nothing(space, operation, words):
    error = space.define(on("t", {"insert": "select 1 as id"}, operation)).fail()["error"]
    assert error.startswith("A: ")
    assert [word for word in words if word not in error] == [], error
    assert space.rows("select * from t") == []


def test_an_error_after_a_long_value_points_into_the_authors_text(space):
    parameters = {"v": {"value": "one\ntwo's " * 20}}
    error = space.define(on("t", {"insert": "select '${v}' as v, nope as id"}, parameters=parameters)).fail()["error"]
    assert "line 1, column 21" in error


@pytest.mark.parametrize("kind", ["insert", "merge"])
@pytest.mark.parametrize("day", ["'2026-03-02'", "null"])
def test_a_row_outside_the_slice_fails(space, kind, day):
    activity = on("t", {kind: f"select 1 as id, {day} as day"}, slice="day = '2026-03-01'")
    assert "outside the slice" in space.define(activity).fail()["error"]


def test_a_notice_goes_into_the_log(space):
    assert space.define(sql("do $$ begin raise notice 'hello'; end $$")).run().entry("A")["log"] == "NOTICE: hello\n"


def test_a_loading_maps_and_filters_another_dataset(space):
    space.define(
        on("plan", {"insert": "select g as id, g as n from generate_series(1, 3) g"}, typology="actual"),
        on("plan", code="B", typology="budget", loadings=[{"dataset": "plan", "where": "id = 1"}]),
        on(
            "t",
            code="C",
            loadings=[
                {"dataset": "plan", "where": "typology = 'budget'", "columns": {"id": "id * 10", "v": "typology"}}
            ],
        ),
    ).run()
    assert space.rows("select id, v from t") == [(10, "budget")]


def test_a_reporting_filter_that_reads_the_copy_replaces_the_rows_that_it_names(space):
    latest = "id >= (select coalesce(max(id), 0) from $WS_reporting.t)"
    rows = {"insert": "select generate_series(1, ${n}) as id"}
    activity = on("t", rows, empty=True, update_reporting=True, reporting_filter=latest)
    space.define(activity, parameters={"n": {"default": 3}}).run()
    space.run(parameters={"n": "4"})
    assert space.column("select id from $WS_reporting.t order by 1") == [1, 2, 3, 4]


def test_an_error_in_an_operation_loop_names_its_pass(space):
    divide = {"insert": "select 1 / (2 - ${loop_index}) as v", "loop": "l"}
    failed = space.define(on("log", divide), loops=[{"code": "l", "count": "1.5 * 2"}]).fail()
    assert "division by zero (operation 1 (insert), pass 2, line 1" in failed["error"]


def test_a_script_may_query_the_reporting_copy_of_a_dataset_that_it_lists(space):
    space.define(
        on("t", {"insert": "select 7 as id"}, update_reporting=True),
        on("log", {"shell": "query 'select id as v from $WS_reporting.t' | write"}, code="B", reads=["t"]),
    ).run()
    assert space.column("select v from log") == ["7"]


def test_a_dataset_named_excluded_can_be_merged_into(space):
    space.update({"datasets": [{"code": "excluded", "columns": {"id": "integer", "v": "text"}, "key": ["id"]}]})
    merges = [{"merge": f"select 1 as id, '{v}' as v"} for v in "ab"]
    space.define(on("excluded", *merges, slice="id = 1")).run()
    assert space.rows("select * from excluded") == [(1, "b")]
