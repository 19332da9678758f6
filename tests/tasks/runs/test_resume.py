import pytest

from tasks.runs.resuming import resume
from tests.tasks.activities import note, on, setting, sql
from workspaces.errors import Refusal
from workspaces.models import User

UNTIL_MENDED = "1 / (select count(*) from other) = 1"


def mend(space):
    space.define(on("other", {"insert": "select 1 as n"}, empty=True), dtp="mend").run("mend")


def again(space, result, **options):
    return space.wait(resume(User.system(), result.run, **options))


def test_resume_continues_inside_a_call_inside_a_loop_with_the_same_values(space):
    guard = "${loop_index} < 2 or " + UNTIL_MENDED
    space.define(note("in ${loop_index}"), note("${X} ${P}", code="B", condition=guard), dtp="inner")
    space.define(
        {"operations": [setting("X", "'set'")]},
        {"code": "B", "level": 2, "loop": "thrice", "call": {"dtp": "inner"}},
        note("end", code="C", level=3),
        loops=[{"code": "thrice", "count": 3}],
        parameters={"P": {"default": "no"}},
    )
    failed = space.fail(parameters={"P": "given"})
    assert failed["error"].startswith("inner/B: division by zero")
    assert failed["error"].endswith("pass 2 of the loop thrice.")
    mend(space)
    assert again(space, failed, keep_results=True)["state"] == "succeeded"
    assert space.column("select v from log") == ["in 1", "set given", "in 2", "set given", "in 3", "set given", "end"]
    assert failed.run.steps.filter(superseded=True, state="failed").count() == 1


def test_resume_takes_todays_code_only_when_asked(space):
    failed = space.define(note("a"), note("b", code="B", condition="1 / 0 = 1"), note("c", code="C")).fail()
    space.define(note("new", code="0"), note("changed"), note("mended", code="B"), note("c", code="C"))
    assert again(space, failed)["state"] == "failed"
    assert again(space, failed, current=True)["state"] == "succeeded"
    assert space.column("select v from log") == ["a", "new", "mended", "c"]


@pytest.mark.parametrize(
    "reader",
    [sql("select 1 / 0 from log"), on("log", {"update": {"set": {"v": "1 / 0"}}}), on("log", {"template": "revise"})],
)
def test_resume_is_refused_once_something_else_changed_what_the_rest_reads(space, reader):
    space.update({"templates": [{"code": "revise", "sql": "update log set v = 1 / 0"}]})
    failed = space.define(note("mine"), reader | {"code": "B", "level": 2}).fail()
    other = space.define(note("theirs"), dtp="rival").run("rival")
    with pytest.raises(Refusal, match=f"reads log, which this run wrote and run {other['id']} has changed"):
        again(space, failed)


def test_rerun_from_here_repeats_what_follows_and_forgets_the_variables_that_it_set(space):
    done = space.define(
        note("before"),
        {"code": "B", "level": 2, "operations": [setting("N", "${N} + 1")]},
        on("other", {"insert": "select 1 as n"}, code="beside", level=2),
        note("${N}", code="C", level=3),
        parameters={"N": {"default": 1}},
    ).run()
    result = again(space, done, rerun_from=[done.run.steps.get(code="B")])
    assert {entry["code"]: entry["attempt"] for entry in result["activities"]} == {"A": 1, "beside": 1, "B": 2, "C": 2}
    assert space.column("select v from log") == ["before", "2", "2"]


def test_a_call_retries_from_where_it_failed(space):
    space.define(note("once"), sql("select 1 / 0", code="B", level=2), dtp="inner")
    failed = space.define({"call": {"dtp": "inner"}, "retries": 2}).fail()
    assert failed.entry("B")["attempt"] == 3
    assert space.column("select v from log") == ["once"]


def test_todays_code_reaches_the_parameters_of_a_call_that_had_begun(space):
    def define(divisor, text, **declared):
        inner = [note("once"), note(text, code="B", condition="1 / ${d} = 1")]
        space.define(*inner, dtp="inner", parameters={"d": {}} | declared)
        space.define({"call": {"dtp": "inner", "parameters": {"d": divisor}}})

    define(0, "${kept}", kept={"default": "old"})
    failed = space.fail()
    define(1, "${kept} ${added}", kept={"default": "changed"}, added={"default": "new"})
    assert again(space, failed, current=True)["state"] == "succeeded"
    assert space.column("select v from log") == ["once", "old new"]


def test_a_call_that_now_leads_to_another_dtp_runs_all_of_it(space):
    space.define(note("first"), sql("select 1 / 0", code="B", level=2), dtp="first")
    failed = space.define({"call": {"dtp": "first"}}).fail()
    space.define(note("second"), dtp="second").define({"call": {"dtp": "second"}})
    assert again(space, failed, current=True)["state"] == "succeeded"
    assert space.column("select v from log") == ["first", "second"]


@pytest.mark.parametrize(("rows", "expected"), [("values (1), (2)", ["1", "2"]), ("select 1 where false", [])])
def test_a_loop_that_has_done_nothing_yet_takes_todays_query(space, rows, expected):
    member = note("${x}", loop="l")
    failed = space.define(member, loops=[{"code": "l", "for_each": "select 0 as wrong"}]).fail()
    space.define(member, loops=[{"code": "l", "for_each": f"select x from ({rows}) as listed(x)"}])
    result = again(space, failed, current=True)
    assert {result["state"], *result.states.values()} == {"succeeded"}
    assert space.column("select v from log") == expected


def test_todays_code_is_refused_where_a_finished_activity_was_renamed(space):
    failed = space.define(note("once"), sql("select 1 / 0", code="B", level=2)).fail()
    space.define(note("once", code="renamed"), sql("select 1", code="B", level=2))
    with pytest.raises(Refusal, match="could run twice"):
        again(space, failed, current=True)


def test_todays_code_is_planned_with_the_values_that_the_run_keeps(space):
    failed = space.define(sql("select 1 / 0"), parameters={"name": {"default": "other"}}).fail()
    space.define(sql("select n from ${name}"), parameters={"name": {"default": "plan"}})
    assert again(space, failed, current=True)["state"] == "succeeded"
