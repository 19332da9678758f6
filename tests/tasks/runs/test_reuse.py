from datetime import date
from io import StringIO

import pytest
from django.core.management import call_command

from tasks.definition.dtps import delete_dtp
from tasks.production.backfills import BackfillRequest, start_backfill
from tasks.runs.context import RunContext
from tasks.runs.forecast import forecast
from tasks.runs.launching import Launch, draft_run
from tasks.runs.resuming import resume
from tests.cast import Cast, unique
from tests.spaces import Space
from tests.tasks.activities import on, setting, sql
from workspaces.datasets.row_locks import lock_rows
from workspaces.errors import Refusal
from workspaces.models import User

DATASETS = """
datasets:
  - {code: source, columns: {n: integer, word: text, at: timestamp}}
  - {code: parts, columns: {n: integer}, typologies: [actual, budget]}
""" + "".join(f"  - {{code: t{number}, columns: {{n: integer, day: date}}}}\n" for number in range(20))


class ReusingSpace(Space):
    def launch(self, *arguments, **request):
        return super().launch(*arguments, **{"force": False} | request)


@pytest.fixture
def space(installation):
    space = ReusingSpace(DATASETS)
    fill_source(space, 1)
    return space


def fill_source(space, number):
    row = f"select {number} as n, 'today' as word, '2026-03-31' as at"
    space.define(refill("source", row), dtp="fill").run("fill", force=True)


def refill(target, query="select n from source", **properties):
    return on(target, {"insert": query}, **{"code": target, "empty": True} | properties)


def reused(result):
    return {entry["code"] for entry in result["activities"] if entry["reused"]}


def expected(space, **request):
    context = RunContext(draft_run(User.system(), space.dtp(), Launch(**request))[0])
    return {entry.code: entry for entry in forecast(context, context.make_plan())}


def run(space, **request):
    """Run the DTP, check that the forecast was right, and return the codes of what was reused."""
    foreseen = {code for code, entry in expected(space, **request).items() if entry.reused}
    assert reused(space.run(**request)) == foreseen
    return foreseen


def test_only_what_could_give_nothing_else_is_reused(space):
    repeatable = [
        refill("t0"),
        refill("t1", "select at::date as day from source", update_reporting=True),
        refill("t2", slice="n = 1", condition="exists (select from source)"),
        refill("parts", typology="actual"),
        refill("parts", code="budget", typology="budget"),
        on("t3", code="t3", empty=True, loadings=[{"dataset": "source"}]),
        on(
            "t4",
            {"sql": "create temp table w as select n from source"},
            {"insert": "select n from w"},
            code="t4",
            empty=True,
        ),
        on("t5", {"insert": "select ${i} as n", "loop": "each"}, {"delete": "n > 1"}, code="t5", empty=True),
        on("t6", {"check": {"query": "select from source where n < 0"}}, code="check"),
    ]
    others = [
        refill("t7", "select now()::date as day"),
        refill("t8", "select word::date as day from source"),
        refill("t9", "select '${when}'::date as day"),
        refill("t17", "select ('${half}' || 'day')::date as day", parameters={"half": {"value": "to"}}),
        refill("t18", "select date 'yesterday' as day"),
        refill("t10", empty=False),
        on("t11", {"sql": "insert into t11 (n) values (1)"}, code="t11"),
        on("t12", {"python": "write([{'n': 1}])"}, code="t12", empty=True),
        refill("t13", "select count(*) as n from information_schema.tables where false"),
        refill("t14", "select count(*) as n from ${$WS}_reporting.t14", update_reporting=True),
        refill("t15", "select 1 as n", slice="n <= (select count(*) + 1 from t15)"),
        on("t16", {"insert": "select '${word}'::date as day", "loop": "words"}, code="t16", empty=True),
    ]
    loops = [
        {"code": "each", "for_each": "select n as i from source"},
        {"code": "words", "for_each": "select word from source"},
    ]
    space.define(*repeatable, *others, loops=loops, parameters={"when": {"default": "today"}}, order="code")
    assert run(space) == set()
    assert run(space) == {each["code"] for each in repeatable}
    assert expected(space)["t7"].reason == (
        "Its operation 1 (insert) uses the function now, which is not known to be repeatable."
    )
    assert "casts word to a date" in expected(space)["t8"].reason
    assert "such as 'today'" in expected(space)["t18"].reason
    assert run(space, force=True) == set()
    assert reused(space.run(trigger="debug")) == set()
    fill_source(space, 1)
    assert run(space) == set()


@pytest.mark.parametrize("clock", ["extract(year from now())::int", "extract(year from date '${WHEN}')::int"])
def test_the_clock_is_found_in_every_piece_of_code(space, clock):
    true, plain = f"{clock} > 0", {"insert": "select 1 as n"}
    places = [
        {"condition": true},
        {"slice": true},
        {"update_reporting": True, "reporting_filter": true},
        {"loadings": [{"dataset": "source", "where": true}]},
        {"loadings": [{"dataset": "source", "columns": {"n": clock, "day": "at"}}]},
        {"operations": [{"update": {"set": {"n": clock, "day": "null::date"}}}]},
        {"operations": [{"update": {"set": {"n": "1"}, "where": true}}]},
        {"operations": [{"delete": true}, plain]},
        {"operations": [{"sql": f"select {clock}; select 1"}]},
        {"operations": [{"check": {"query": f"select where not {true}"}}]},
        {"operations": [setting("X", clock)]},
        {"operations": [{"template": "dated"}]},
    ]
    loops = [
        {"code": "counted", "count": f"least({clock}, 1)"},
        {"code": "listed", "for_each": f"select {clock} as i"},
        {"code": "repeated", "while": f"${{loop_index}} < least({clock}, 2)"},
    ]
    places += [{"operations": [plain | {"loop": loop["code"]}]} for loop in loops]
    space.update({"templates": [{"code": "dated", "sql": f"select {clock}"}]})
    common = {"level": 2, "empty": True}
    activities = [on(f"t{number}", plain, code=f"t{number}") | common | each for number, each in enumerate(places)]
    space.define({"operations": [setting("WHEN", "(select word from source)")]}, *activities, loops=loops).run()
    assert run(space) == {"A"}


def test_outputs_and_variables_are_replayed_through_calls(space):
    space.define(refill("t1", "select ${X} + ${k} as n"), dtp="inner", parameters={"k": {}})
    top = {"type": "cross_node", "from": "count", "output": "top"}
    space.define(
        sql("select setv('top', max(n)) from source", code="count", outputs={"top": {}}),
        {"code": "set", "operations": [setting("X", "(select n * 10 from source)", scope="workspace")]},
        refill("t0", "select ${top} as n", level=2, after=["count"], parameters={"top": top}),
        {"code": "call", "level": 2, "call": {"dtp": "inner", "parameters": {"k": "${k}"}}},
        parameters={"k": {"default": "1"}},
    )
    first = space.run()
    assert run(space) == {"count", "set", "t0", "t1"}
    assert run(space, parameters={"k": "2"}) == {"count", "set", "t0"}
    assert space.rows("select t0.n, t1.n from t0, t1") == [(1, 12)]
    entry = space.run(parameters={"k": "2"}).entry("count")
    assert (entry["state"], entry["reused"], entry["outputs"]) == ("succeeded", first["id"], {"top": "1"})
    assert entry["code_as_run"] == first.entry("count")["code_as_run"]
    assert reused(space.run(only=["t0"])) == {"t0"}


def test_each_change_makes_it_run_once(space):
    space.define(refill("t0", "select n, '2026-03-31 23:00Z'::timestamptz as day from source", update_reporting=True))
    columns = {"n": "integer", "word": "text", "at": "timestamp"}
    changes = [
        lambda: None,
        lambda: space.update({"timezone": "Asia/Tokyo"}),
        lambda: space.update({"datasets": [{"code": "source", "columns": columns | {"n": "bigint"}}]}),
        lambda: space.update({"datasets": [{"code": "t0", "columns": {"n": "numeric", "day": "date"}}]}),
        lambda: space.update({"datasets": [{"code": "t0", "key": ["n"]}]}),
        lambda: space.define(on("t0", {"delete": "true"}), dtp="other").run("other"),
        lambda: space.define(on("t0", update_reporting=True, reporting_filter="true"), dtp="other").run("other"),
    ]
    for change in changes:
        change()
        space.workspace.refresh_from_db()
        assert (run(space), run(space)) == (set(), {"t0"})
    assert space.rows("select n, day from $WS_reporting.t0") == [(1, date(2026, 4, 1))]


def test_a_resume_keeps_reused_results_and_a_rerun_reuses_nothing(space):
    divide = refill("t1", "select n / ${k} as n from t0", level=2)
    space.define(refill("t0"), divide, parameters={"k": {"default": "1"}}).run()
    failed = space.fail(parameters={"k": "0"})
    assert reused(failed) == {"t0"}
    space.define(refill("t0"), refill("t1", "select n from t0", level=2))
    resumed = space.wait(resume(User.system(), failed.run, current=True))
    assert (resumed["state"], reused(resumed)) == ("succeeded", {"t0"})
    again = space.run()
    assert reused(again) == {"t0", "t1"}
    assert reused(space.wait(resume(User.system(), again.run, rerun_from=[again.run.steps.get(code="t0")]))) == set()


def test_a_backfill_reuses_what_does_not_depend_on_the_date_unless_it_is_forced(space):
    space.define(refill("t0"), refill("t1", "select '${bizdate}' as day"))
    for force, last in ((False, {"t0"}), (True, set())):
        request = BackfillRequest(date(2026, 3, 1), date(2026, 3, 2), force=force)
        assert reused(space.wait(start_backfill(User.system(), space.dtp(), request).runs.latest("pk"))) == last


def test_an_upload_counts_with_its_version(space, tmp_path):
    space.define(on("t0", code="t0", empty=True, loadings=[{"file": "numbers"}]))
    for number in (1, 2):
        (path := tmp_path / "numbers.csv").write_text(f"n\n{number}\n")
        call_command("upload", space.code, "numbers", path)
        assert (run(space), run(space), space.column("select n from t0")) == (set(), {"t0"}, [number])


def test_a_global_counts_with_its_value_and_its_permission(space):
    cast, name = Cast(space.workspace), unique("rate")
    space.update({"globals": [{"name": name, "value": "7"}]})
    space.define(refill("t0", f"select ${{{name}}} as n", parameters={name: {"type": "global"}})).run()
    assert run(space) == {"t0"}
    space.update({"globals": [{"name": name, "value": "8"}]})
    assert (run(space), space.column("select n from t0")) == (set(), [8])
    space.update({"globals": [{"name": name, "controlled": True}]})
    assert run(space) == {"t0"}
    assert "select 8" not in str(space.wait(space.launch(), cast.viewer))
    with pytest.raises(Refusal, match=name):
        space.launch(actor=cast.operator)


def test_passes_of_an_activity_loop_do_not_take_each_others_results(space):
    loops = [{"code": "each", "for_each": "select generate_series(1, 2) as i"}]
    copy = refill("t1", "select n from t0", loop="each", level=2, empty=False)
    space.define(refill("t0", "select ${i} as n", loop="each"), copy, loops=loops)
    assert (run(space), run(space)) == (set(), set())
    assert space.column("select n from t1 order by n") == [1, 1, 2, 2]


def test_a_lock_needs_no_run_and_a_refused_run_leaves_no_result(space):
    space.define(refill("t0", "select ${k} as n"), parameters={"k": {"default": "1"}}).run()
    lock_rows(User.system(), space.workspace, "prod", "First", {"n": ["1"]}, "It is reported.", ["t0"])
    for _ in range(2):
        assert "First" in space.fail(parameters={"k": "2"})["error"]
    assert (run(space), space.column("select n from t0")) == ({"t0"}, [1])


def test_commands_name_the_reused_run_and_can_force(space):
    first = space.define(refill("t0"), refill("t1", empty=False)).run()

    def printed(command, *options):
        call_command(command, space.code, "main", *options, stdout=(output := StringIO()))
        return output.getvalue()

    assert "Would be reused: t0\nWould run: t1. It changes its target" in printed("plan", "--reasons")
    assert f"t0 (reused from run {first['id']})" in printed("run")
    assert "reused" not in printed("plan", "--force") + printed("run", "--force")


def test_a_deleted_run_is_not_reused(space):
    space.define(refill("t0")).run()
    delete_dtp(User.system(), space.dtp())
    assert run(space.define(refill("t0"))) == set()


def test_a_shared_dataset_counts_with_its_version_and_its_permission(space):
    guest = ReusingSpace("datasets: [{code: t0, columns: {n: integer}}]")
    space.update({"datasets": [{"code": code, "shared_with": [guest.code]} for code in ("source", "t0")]})
    guest.define(refill("t0", f"select n from ${{{space.code}}}.source")).run()
    assert run(guest) == {"t0"}
    fill_source(space, 2)
    assert (run(guest), guest.column("select n from t0")) == (set(), [2])
    space.update({"datasets": [{"code": "source", "shared_with": []}]})
    assert "permission denied" in guest.fail()["error"]
