import json
import os
import re
import shutil
from datetime import date, time, timedelta
from decimal import Decimal
from time import time as clock

import duckdb
import pytest

from tasks.planning.analysis import analyse
from tasks.runs.cancelling import cancel
from tasks.web.workbench.engine_preview import preview_outside
from tests.cast import Cast
from tests.tasks.activities import on
from tests.tasks.engines.every_engine import (  # noqa: F401
    assert_crosses,
    crossing_space,
    replace_rows,
    row_with,
    test_a_column_that_does_not_fit_fails_only_the_queries_that_use_it,
    test_every_type_and_any_text_cross_exactly,
)
from workspaces.columnar.copies import Copies, root, tidy
from workspaces.errors import Refusal
from workspaces.files.options import ReadOptions
from workspaces.loads.loading import Load, load_file
from workspaces.models import User
from workspaces.warehouse.names import Site

DATASETS = """
datasets:
  - {code: src, columns: {id: integer, amount: numeric}}
  - {code: secret, columns: {id: integer}}
  - {code: out, columns: {id: integer, v: text, amount: numeric}, key: [id]}
  - {code: plan, columns: {id: integer, amount: numeric}, typologies: [actual, budget]}
"""
ENDLESS = "select max(hash(range))::text as v, 1 as id from range(100000000000)"


@pytest.fixture
def space(make_space):
    space = make_space(DATASETS)
    replace_rows(space, "src", [(1, "1.5"), (2, "123456789012.25")])
    return space


def duck(target, *operations, **properties):
    return on(target, *operations, engine="duckdb", **properties)


def failure_of(space, query, **properties):
    return space.define(duck("out", {"insert": query}, **properties)).fail()["error"]


def test_infinite_and_ancient_times_cross_exactly(make_space):
    times = ["infinity", "-infinity", "0044-03-15 12:00:00.000001 BC", "20000-01-01 01:02:03", "2026-03-01"]
    rows = [row_with(date=each, timestamp=each, timestamptz=each) for each in times]
    assert_crosses(crossing_space(make_space, "duckdb"), [*rows, row_with(numeric="1." + "0" * 60)], "\u00a0")


def test_values_stay_data_in_every_kind_of_quote(space):
    value = "a\u00a0'\\' $$ \u2003--"
    query = "select 1 as id, E'\\'${v}' || $$${v}$$ || /* ' */ '${v}' as v, 1-${n} as amount"
    space.define(duck("out", {"insert": query}), parameters={"v": {}, "n": {}}).run(parameters={"v": value, "n": "-2"})
    assert space.rows("select v, amount from out") == [("'" + value * 3, 3)]


def test_the_types_of_duckdb_arrive_with_their_meaning(space):
    values = {
        "170141183460469231731687303715884105727::hugeint": Decimal(2**127 - 1),
        "[1.50, null]": [1.5, None],
        "{'a': 'b'}": {"a": "b"},
        "interval '3 days -4 seconds'": timedelta(days=3, seconds=-4),
        "time '10:11:12.000013'": time(10, 11, 12, 13),
        "'\\x00\\xff'::blob": b"\0\xff",
        "date '2026-03-01' + 1": date(2026, 3, 2),
        "null": None,
    }
    operations = [{"insert": f"select {index} as id, {value} as v"} for index, value in enumerate(values)]
    space.define(duck("out", *operations)).run()
    for index, (kind, expected) in enumerate(
        zip(["numeric", "jsonb", "jsonb", "interval", "time", "bytea", "date", "text"], values.values(), strict=True)
    ):
        assert space.column(f"select v::{kind} from out where id = {index}") == [expected]
    assert "column v has nanoseconds" in failure_of(space, "select '2026-01-01 00:00:00.000000001'::timestamp_ns as v")
    assert "column v: it contains a NUL" in failure_of(space, "select 99 as id, chr(0) as v")


def test_a_product_that_overflows_64_bits_is_exact(space):
    space.define(duck("out", {"insert": "select id, amount * amount as amount from src"})).run()
    assert space.column("select amount from out order by id") == [Decimal("2.25"), Decimal("123456789012.25") ** 2]
    # Here many rows have already gone to PostgreSQL.
    late = "select range as id, if(range < 139999, 1, amount) * amount as amount from range(140000), src where id = 2"
    space.define(duck("plan", {"insert": late}, typology="actual")).run()
    assert space.rows("select count(*), max(amount) from plan") == [(140000, Decimal("123456789012.25") ** 2)]


def test_a_large_result_is_kept_for_the_next_query_only_if_the_target_stores_it_unchanged(make_space):
    columns = {"id": "bigint", "amount": "numeric(9,1)", "total": "numeric", "note": "text"}
    space = make_space({"datasets": [{"code": code, "columns": dict(columns)} for code in ("big", "sums")]})
    summing = "select count(note) as id, max(amount) as amount, sum(amount) + sum(total) as total from big"
    for amount, kinds in (("0.5", [".spool"]), ("0.45", [".duckdb1"])):
        filling = f"select range::int as ID, {amount} as amount, 1::hugeint as total from range(100000)"
        space.define(duck("big", {"insert": filling}, empty=True)).run()
        assert [each.suffix for each in Copies(space.code, "big", "").folder.glob("[!.]*")] == kinds
        space.define(duck("sums", {"insert": summing}, empty=True)).run()
        assert space.rows("select id, amount, total from sums") == [(0, Decimal("0.5"), 150000)]


def test_the_page_of_query_plans_shows_and_measures_duckdb_s(space):
    query = "select id, count(*) as amount from src join range(9) on id = range group by 1"
    step = space.define(duck("out", {"insert": query})).run().run.steps.get(code="A")
    viewer, url = Cast(space.workspace).client("viewer"), f"/steps/{step.pk}/plans/"
    assert "Joins through a hash table" in (page := viewer.get(url).text) and "Reads a columnar copy" in page
    assert "Measured: " in viewer.post(url, {"measure": "0"}).text


def test_a_copy_is_made_once_for_each_version_and_may_be_deleted(space):
    space.define(duck("out", {"insert": "select 1 as id, sum(amount) as amount from src"}, empty=True))

    def run():
        is_made = "Made the columnar copy of src" in space.run().entry("A")["log"]
        return is_made, space.column("select amount from out")[0]

    assert [run(), run()] == [(True, Decimal("123456789013.75")), (False, Decimal("123456789013.75"))]
    replace_rows(space, "src", [(1, "7")])
    assert run() == (True, 7)
    for folder in root().glob("[!.]*"):
        shutil.rmtree(folder)
    assert run() == (True, 7)


def test_a_query_sees_what_its_activity_has_written_and_a_failure_leaves_no_trace(space):
    script = {"sql": "create temp table extra as select 10::smallint as n, 'x'::varchar(3) as v"}
    growing = {"insert": "select max(id) + ${loop_index} as id, any_value(e.v) as v from out, extra e", "loop": "twice"}
    operations = [
        script,
        {"insert": "select id from src"},
        growing,
        {"merge": "select 1 as id, count(*) amount from out"},
    ]
    space.define(duck("out", *operations), loops=[{"code": "twice", "count": "2"}]).run()
    assert space.rows("select * from out order by 1") == [(1, None, 4), (2, None, None), (3, "x", None), (5, "x", None)]

    check = {"check": {"query": "from out, range(100000000000) where id = 9", "message": "Nine"}}
    assert "at least 10,000,000 rows" in space.define(duck("out", {"insert": "select 9 as id"}, check)).fail()["error"]
    space.define(duck("plan", {"insert": "select count(*) as id from out"}, typology="budget")).run()
    assert space.rows("select id, typology from plan") == [(4, "budget")]
    assert "slice" in failure_of(space, "select 20 as id", slice="id < 10")


def test_a_debug_run_reads_its_copies_and_a_guest_only_what_is_shared(space, make_space):
    first = duck("src", {"insert": "select 3 as id"})
    second = duck("out", {"insert": "select a.id from src a join ${$WS}.src b using (id)"}, code="B", level=2)
    run = space.define(first, second).run(trigger="debug")["id"]
    assert space.column("select id from out order by 1", debug_run=run) == [1, 2, 3]
    assert space.column("select id from out") == []

    guest = make_space(DATASETS)
    space.update({"datasets": [{"code": "src", "shared_with": [guest.code]}]})
    guest.define(duck("out", {"insert": f"select id from ${{{space.code}}}.src anti join src using (id)"})).run()
    assert guest.column("select id from out order by 1") == [1, 2]
    assert "permission denied" in failure_of(guest, f"from {space.code}.secret")
    space.update({"datasets": [{"code": "src", "shared_with": []}]}, allow_data_loss=True)
    assert "permission denied" in failure_of(guest, f"from {space.code}.src")


def test_a_query_reaches_nothing_but_its_inputs(space):
    space.define(duck("out", {"insert": "select id from src"})).run()
    listing = "select string_agg(name) as v, 9 as id from (select path as name from duckdb_databases() union all "
    listing += f"select table_name from duckdb_columns() where not internal union all from glob('{root()}/*/inputs/*'))"
    assert "reads only datasets" in failure_of(space, listing)
    space.define(duck("out", {"insert": listing.partition(" union all from glob")[0] + ")"})).run()
    assert space.column("select v from out where id = 9") == [None]
    assert "src" in failure_of(space, "from query_table('src')")
    assert "reads only datasets" in failure_of(space, f"select content as v from read_text('{__file__}')")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "select '${v}',\n  nope from src",
            'column "nope" not found in FROM clause! (operation 1 (insert), line 2, column 3)',
        ),
        ("select '${v}' as v from srcc", "There is no dataset srcc (operation 1 (insert), line 1, column 25)\nDid you"),
        ("select '${v}' a b", 'syntax error at or near "b" (operation 1 (insert), line 1, column 17)'),
        ("select '${v}' as v, ('x' || id)::int as id from src", "line 1, column 32"),
        ("select amount / (id - 1) as amount from src", "division by zero"),
    ],
)
def test_an_error_has_its_line_and_column(space, query, expected):
    parameters = {"v": {"value": "äöü it's"}} if "${v}" in query else {}
    assert expected in failure_of(space, query, parameters=parameters)


def test_a_timeout_and_cancel_stop_the_query(space):
    assert "timeout of 1 s" in failure_of(space, ENDLESS, timeout=1)
    run = space.define(duck("out", {"insert": ENDLESS})).launch()
    space.wait_until_running(run, "A")
    cancel(User.system(), run)
    assert space.wait(run)["state"] == "cancelled"
    space.define(duck("out", {"insert": "select 1 as id"})).run()


def test_planning_reads_the_dialect_and_orders_by_data_flow(space):
    reader = duck("out", {"insert": 'select 1 as id, "2" as amount from (pivot "SRC" on id using sum(amount))'})
    writer = duck("src", {"insert": "select 2 as id, 0.75 as amount"}, code="B")
    assert space.define(reader, writer, order="data_flow").run().ran_in_order("B", "A")
    assert space.column("select amount from out") == [Decimal("123456789013")]


def test_an_unchanged_activity_is_reused_unless_it_reads_the_clock(space):
    steady = duck("out", {"insert": "select * exclude (amount), list(id)::text as v from src group by all"}, empty=True)
    moving = duck("secret", {"insert": "select year(today()) as id"}, empty=True, code="B")
    first = space.define(steady, moving).run()["id"]
    again = space.run(force=False)
    assert [again.entry(code)["reused"] for code in "AB"] == [first, None]
    replace_rows(space, "src", [(5, "1")])
    assert space.run(force=False).entry("A")["reused"] is None
    assert space.rows("select id, v from out") == [(5, "[5]")]


def test_no_volatile_function_counts_as_repeatable():
    functions = duckdb.sql("select function_name, stability, macro_definition from duckdb_functions()").fetchall()

    def is_repeatable(call):
        return not analyse(f"select {call}", "duckdb").repeatability.obstacle

    volatile = {name for name, stability, _ in functions if stability == "VOLATILE"} - {"error"}
    volatile |= {name for name, _, body in functions if body and re.search(r"\b(now|current_\w+|random)\b", body)}
    assert len(volatile) > 10
    assert [name for name in volatile if is_repeatable(f'"{name}"(1)')] == []
    assert not is_repeatable("* from range(9) using sample 1")
    assert not any(map(is_repeatable, ["age(a)", "a.today()", "distinct on (a) version()", "current_date"]))
    assert is_repeatable("age, 'now()', year(d), count(*) filter (a in (1)) from t, (values (1)) v(a) group by (d)")


def test_only_a_debug_run_tries_another_engine(space, installation):
    space.define(on("out", {"insert": "select 1 as id, 7 / 2 as amount"}))
    done = installation.cli("run", space.code, "main", "--debug", "--engine", "duckdb", "--json")
    assert space.column("select amount from out", debug_run=json.loads(done.stdout)["id"]) == [Decimal("3.5")]
    with pytest.raises(Refusal, match="Only a debug run"):
        space.launch(engine="duckdb")
    space.run()
    assert space.column("select amount from out") == [3]


def test_a_load_leaves_its_rows_as_postgresql_stores_them(make_space, tmp_path, monkeypatch):
    columns = {"n": "numeric", "r": "numeric(5,1)", "at": "timestamptz", "j": "jsonb", "ok": "boolean", "gone": "date"}
    space = make_space({"timezone": "Asia/Tokyo", "datasets": [{"code": c, "columns": dict(columns)} for c in "ab"]})
    path = tmp_path / "rows.csv"
    path.write_text('n,r,at,j,ok\n1.5,0.20,2026-03-01 09:00,"{""b"":1,""a"":2}",yes\n1e-3,7,2026-03-01T00:00Z,,0\n')
    monkeypatch.setattr("workspaces.loads.spooling.LEAST_ROWS", 1)
    load_file(User.system(), Load(space.workspace, "prod", "a"), path, path.name, ReadOptions())
    folder = Copies(space.code, "a", "").folder
    assert [each.suffix for each in folder.glob("[!.]*")] == [".spool"]
    same = {"check": {"query": """from a where j::text <> '{"a": 2, "b": 1}'"""}}
    space.define(duck("b", {"insert": "from a"}, same)).run()
    assert space.rows("select * from b order by n") == space.rows("select * from a order by n")
    assert [each.suffix for each in folder.glob("[!.]*")] == [".duckdb1"]


def test_outdated_copies_and_those_over_the_limit_are_deleted(make_space, settings):
    space = make_space({"datasets": [{"code": code, "columns": {"n": "integer"}} for code in ("a", "b", "c", "out")]})
    space.define(duck("out", {"insert": "from a union all from b union all from c"})).run()
    files = {code: next(Copies(space.code, code, "").folder.glob("[!.]*")) for code in "abc"}
    replace_rows(space, "a", [(1,)])
    for age, path in enumerate(files.values()):
        os.utime(path, (0, clock() - 1000 - age))
    tidy()
    assert [code for code, path in files.items() if path.exists()] == ["b", "c"]
    os.utime(files["c"], (0, clock() + 1000))
    settings.COLUMNAR_MB = (files["c"].stat().st_size + 1) / 2**20
    tidy()
    assert [code for code, path in files.items() if path.exists()] == ["c"]


@pytest.mark.parametrize("is_sandboxed", [True, False])
def test_a_large_sort_moves_to_the_disk_and_the_limits_end_a_query(space, settings, is_sandboxed):
    settings.DUCKDB_MEMORY_MB, settings.DUCKDB_THREADS, settings.TEMP_SPACE_MB = 64, 1, 200
    if not is_sandboxed:
        settings.BWRAP, settings.TRUST_SCRIPTS = None, True

    def preview(query):
        return preview_outside(Site.of(space.workspace, "prod"), [], "duckdb", query).rows

    grouping = "select count(*) from (select distinct range, repeat('x', 100) || range from range({}))"
    if is_sandboxed:
        assert preview(grouping.format(700_000)) == [("700000",)]
        with pytest.raises(Refusal, match="limit of 200 MB of temporary files"):
            preview(grouping.format(10**10))
    with pytest.raises(Refusal, match="memory limit of 64 MB"):
        preview("select length(repeat('x', 2000000000 + range)) from range(2)")
