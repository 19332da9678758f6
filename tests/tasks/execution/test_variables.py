import pytest

from tests.cast import Cast, unique
from tests.tasks.activities import note, on, setting, sql
from workspaces.errors import Refusal


def reading(source, output="n"):
    return {"after": [source], "parameters": {"got": {"type": "cross_node", "from": source, "output": output}}}


def test_each_value_is_recorded_with_its_origin_and_the_code_as_it_ran(space):
    activity = note("${day} ${p} ${q} ${bizdate} ${$WS}", parameters={"day": {"value": "${yyyy-MM-dd}"}})
    space.define(activity, parameters={"q": {"default": "${p}!"}, "p": {"default": "x"}})
    entry = space.run(date="2026-03-01", parameters={"p": "O'Neil ${q}"}).entry("A")
    assert entry["parameters"] == {
        "day": {"value": "2026-03-01", "origin": "local ${yyyy-MM-dd}"},
        "p": {"value": "O'Neil ${q}", "origin": "launch"},
        "q": {"value": "O'Neil ${q}!", "origin": "default of main ${p}!"},
        "bizdate": {"value": "20260301", "origin": "built-in global"},
        space.code: {"value": space.code, "origin": "workspace name"},
    }
    assert "O''Neil" in entry["code_as_run"]["operation 1 (insert)"]
    assert space.column("select v from log") == [f"2026-03-01 O'Neil ${{q}} O'Neil ${{q}}! 20260301 {space.code}"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"nn": "1"}, "Did you mean n?"),
        ({"n": "x"}, "a number"),
        ({"d": "2026-02-30"}, "a date"),
        ({"c": "z"}, "a, b"),
        ({"bizdate": "1"}, "global"),
    ],
)
def test_a_launch_checks_its_parameters(space, given, words):
    declared = {
        "n": {"default": 1, "type": "number"},
        "d": {"default": "${yyyy-MM-dd}", "type": "date"},
        "c": {"default": "a", "choices": ["a", "b"]},
    }
    with pytest.raises(Refusal) as refusal:
        space.define(parameters=declared).launch(parameters=given)
    assert words in str(refusal.value)


def test_an_unresolved_name_fails_before_any_statement_also_in_an_operation_loop(space):
    operations = [
        {"sql": "do $$ begin raise notice 'ran'; end $$"},
        {"check": {"query": "select where false"}},
        {"sql": "select '${regoin}'", "loop": "twice"},
    ]
    space.define(
        {"operations": operations}, parameters={"region": {"default": "north"}}, loops=[{"code": "twice", "count": 2}]
    )
    entry = space.fail().entry("A")
    assert "Did you mean region?" in entry["error"]
    assert entry["log"] == ""


def test_the_last_setv_wins_across_languages(space):
    operations = [
        {"python": "setv('a', 1); setv('b', 1)"},
        {"sql": "select setv('a', date '2026-03-01'), setv('c', 1), setv('stray', 1)"},
        {"shell": "setv c 007"},
    ]
    entry = space.define({"operations": operations, "outputs": {"a": {}, "b": {}, "c": {}}}).run().entry("A")
    assert entry["outputs"] == {"a": "2026-03-01", "b": "1", "c": "007"}
    assert "stray" in entry["warnings"][0]


def test_an_output_has_a_limit_and_needs_a_default_when_unset(space):
    assert "64 KiB" in space.define(sql("select setv('n', repeat('x', 65537))", outputs={"n": {}})).fail()["error"]
    assert (
        "no default"
        in space.define(sql("select 1", outputs={"n": {}}), note("${got}", code="B", **reading("A"))).fail()["error"]
    )
    space.define(sql("select 1", outputs={"n": {"default": ""}}), note("<${got}>", code="B", **reading("A"))).run()
    assert space.column("select v from log") == ["<>"]


def test_an_output_comes_from_this_pass_or_after_the_loop_from_the_last(space):
    space.define(
        sql("select setv('n', ${loop_index})", outputs={"n": {}}, loop="twice"),
        note("in ${got}", code="B", loop="twice", **reading("A")),
        note("after ${got}", code="C", level=2, **reading("A")),
        loops=[{"code": "twice", "count": 2}],
    ).run()
    assert space.column("select v from log") == ["in 1", "in 2", "after 2"]


def test_the_look_back_skips_debug_runs_and_other_launch_values(space):
    space.define(
        sql("select setv('n', '${region} ${bizdate}')", outputs={"n": {"default": "none"}}),
        note("${region}: ${got}", code="B", level=2, empty=True, **reading("A")),
        parameters={"region": {"default": "north"}},
    )
    source = space.run(date="2026-03-01")
    space.run(date="2026-03-02", parameters={"region": "south"})
    space.run(date="2026-03-03", trigger="debug")
    assert space.run(date="2026-03-16", only=["B"]).entry("B")["parameters"]["got"]["run"] == source["id"]
    assert space.column("select v from log") == ["north: north 20260301"]
    assert "took its default" in space.run(date="2026-03-17", only=["B"]).entry("B")["warnings"][0]
    assert space.column("select v from log") == ["north: none"]


def test_a_variable_orders_its_setter_and_its_readers(space):
    slow = setting("X", "(select 'new' from pg_sleep(0.3))")
    space.define(
        note("${X}", code="1"),
        {"code": "2", "operations": [slow]},
        note("${X}", code="3"),
        parameters={"X": {"default": "old"}},
    ).run()
    assert space.column("select v from log") == ["old", "new"]


def test_a_failed_activity_sets_nothing_and_a_debug_run_stores_nothing(space):
    space.define({"operations": [setting("W", 1, "workspace"), {"sql": "select 1 / 0"}]}).fail()
    space.define({"operations": [setting("W", 2, "workspace")]}).run(trigger="debug")
    assert not space.workspace.stored_variables.exists()
    space.run()
    space.define(note("${W}")).run()
    assert space.column("select v from log") == ["2"]


def test_a_table_named_by_a_later_value_counts_as_reading_everything(space):
    result = space.define(
        on("other", {"insert": "select 4 as n from pg_sleep(0.3)"}),
        on("log", {"insert": "select n as v from ${name}"}, code="B", loop="tables"),
        loops=[{"code": "tables", "for_each": "select 'other' as name"}],
    ).run()
    assert result.ran_in_order("A", "B")
    assert space.column("select v from log") == ["4"]


def test_an_operation_loops_while_sees_its_own_rows(space):
    loops = [
        {"code": "fill", "while": "(select count(*) from other) < 3"},
        {"code": "each", "for_each": "select * from other order by 1"},
    ]
    operations = [
        {"insert": "select ${loop_index} as n", "loop": "fill"},
        {"insert": "select ${n} * 10 as n", "loop": "each"},
    ]
    space.define(on("other", *operations), loops=loops).run()
    assert space.column("select n from other order by 1") == [1, 2, 3, 10, 20, 30]


def test_calls_nested_deeper_than_the_number_of_worker_processes_finish(space):
    depth = 20
    dtps = [
        {"code": f"d{n}", "activities": [{"code": "A", "call": {"dtp": f"d{n + 1}", "parameters": {"p": "${p}."}}}]}
        for n in range(depth)
    ]
    dtps.append({"code": f"d{depth}", "activities": [note("${p}", code="A")]})
    space.update({"dtps": [dtp | {"parameters": {"p": {"default": ""}}} for dtp in dtps]})
    space.run("d0")
    assert space.column("select v from log") == ["." * depth]


def test_scripts_stream_inside_the_transaction_and_within_the_slice(space):
    python = "write({'id': row['id'] + 30000, 'v': None} for row in query('select id from t'))"
    shell = "query 'select max(id) + 1 as id from t' | write"
    seed = {"insert": "select generate_series(1, 30000) as id"}
    space.define(on("t", seed, {"python": python}, {"shell": shell})).run()
    assert space.rows("select count(*), max(id) from t") == [(60001, 60001)]
    assert (
        "outside the slice" in space.define(on("t", {"python": "write([{'id': -1}])"}, slice="id > 0")).fail()["error"]
    )
    assert "reads" in space.define(on("t", {"shell": "query 'select * from other'"})).fail()["error"]


def test_a_value_derived_from_a_controlled_global_needs_the_same_permission(space):
    rate, editor = unique("rate"), Cast(space.workspace).editor
    space.update({"globals": [{"name": rate, "value": "7319", "controlled": True}]})
    setter = {"code": "A", "operations": [setting("N", f"${{{rate}}}")]}
    space.define(setter)
    for reader, loops in [(note("${N}"), []), (note("x", loop="l"), [{"code": "l", "count": "${N} - 7318"}])]:
        activities = [setter, reader | {"code": "B", "level": 2}]
        space.update({"dtps": [{"code": "main", "loops": loops, "activities": activities}]}, actor=editor)
        assert f"{editor}, who lacks permission to use {rate}" in space.fail()["error"]
    assert space.rows("select * from log") == []


def test_a_skipped_activity_needs_no_value_from_one_that_was_skipped_too(space):
    gives = {"operations": [{"sql": "select setv('n', 1)"}, setting("X", "1")], "outputs": {"n": {}}}
    space.define(
        gives | {"condition": "false"},
        note("${got}", code="B", condition="'${wanted}'", **reading("A")),
        note("${X}", code="C", condition="'${wanted}'"),
        note("${typo}", code="D", condition="false"),
        parameters={"wanted": {"default": "no"}},
    )
    assert space.fail().states == {"A": "skipped", "B": "skipped", "C": "skipped", "D": "failed"}
    for code, words in (("B", "has no default"), ("C", "has no value")):
        assert words in space.fail(only=["A", code], parameters={"wanted": "yes"})["error"]


def test_a_column_that_only_the_loops_rows_reveal_replaces_a_called_dtps_default(space):
    space.define(on("other", {"insert": "select 1 as n"}), dtp="fill").run("fill")
    counting = on("log", {"insert": "select count(*) as v from ${source}"})
    space.define(counting, dtp="inner", parameters={"source": {"default": "t"}})
    sources = {"code": "l", "for_each": "select * from (values ('other'), ('plan')) as listed(source)"}
    space.define({"loop": "l", "call": {"dtp": "inner"}}, loops=[sources]).run()
    assert space.column("select v from log") == ["1", "0"]


def test_the_code_of_a_workspace_that_shares_later_is_a_workspace_name(space, make_space):
    host = unique("host")
    space.define(on("log", {"insert": f"select count(*) as v from ${{{host}}}.rates"}))
    make_space({"datasets": [{"code": "rates", "columns": {"n": "integer"}, "shared_with": [space.code]}]}, host)
    assert space.run().entry("A")["parameters"] == {host: {"value": host, "origin": "workspace name"}}


def test_an_operation_loop_cannot_wait_for_what_its_own_activity_sets(space):
    operations = [{"sql": "do $$ begin raise notice 'ran'; end $$"}, setting("LEFT", "0") | {"loop": "l"}]
    failed = space.define({"operations": operations}, loops=[{"code": "l", "while": "${LEFT} > 0"}]).fail()
    assert "never sees the new value" in failed["error"]
    assert failed.entry("A")["log"] == ""


def test_an_upstream_of_another_dtp_that_was_skipped_on_the_same_date_gives_its_default(space):
    upstream = sql("select setv('n', 'set')", outputs={"n": {"default": "default"}}, condition="${bizdate} = 20260301")
    space.define(upstream, dtp="up").define(note("${got}", **reading("up/A")))
    space.run("up", date="2026-03-01")
    space.run(date="2026-03-02")
    space.run("up", date="2026-03-02")
    space.run(date="2026-03-02")
    assert space.column("select v from log") == ["set", "default"]
