from datetime import date

import pytest

from tasks.models import Step
from tasks.planning.analysis import analyse
from tasks.runs.context import RunContext
from tasks.runs.launching import Launch, draft_run
from tests.tasks.activities import note, on, sql
from variables.dates import RunTimes
from workspaces.locking.resources import Resource
from workspaces.models import User

NAP = "from pg_sleep(0.4)"


def test_free_activities_run_together_and_conflicting_ones_in_list_order(space):
    result = space.define(
        on("other", {"insert": f"select 1 as n {NAP}"}, code="a2"),
        on("log", {"insert": "select sum(n) as v from other"}, code="A10"),
        on("plan", {"insert": f"select 1 as id {NAP}"}, code="actual", typology="actual"),
        on("plan", {"insert": f"select 1 as id {NAP}"}, code="budget", typology="budget"),
    ).run()
    assert result.ran_in_order("a2", "A10")
    assert result.ran_together("a2", "actual", "budget")
    assert space.column("select v from log") == ["1"]


def test_a_failure_stops_what_follows_from_it_and_later_levels(space):
    result = space.define(
        on("other", {"insert": "select 1 / 0 as n"}),
        on("t", {"insert": "select n as id from other"}, code="conflicts"),
        sql("select 1", code="depends", after=["A"]),
        note("free", code="free"),
        sql("select 1", code="later", level=2),
        sql("select 1", code="later_too", level=2),
    ).fail()
    assert result.states == dict.fromkeys(["conflicts", "depends", "later", "later_too"], "not_run") | {
        "A": "failed",
        "free": "succeeded",
    }
    assert result.entry("later")["started"] is None


def test_with_overlap_a_failure_stops_only_what_has_not_started(space):
    result = space.define(
        on("other", {"insert": f"select 1 / (count(*) - 1) as n {NAP}"}),
        on("log", {"insert": "select 'x' as v from pg_sleep(1)"}, code="begun", level=2),
        note("behind", code="behind", level=3),
        overlap_levels=True,
    ).fail()
    assert result.states == {"A": "failed", "begun": "succeeded", "behind": "not_run"}


def test_a_false_or_null_condition_skips_and_what_follows_runs(space):
    result = space.define(
        note("a", condition="1 = 2"),
        note("b", code="B", condition="null"),
        note("c", code="C", after=["A"], condition="true"),
    ).run()
    assert result.states == {"A": "skipped", "B": "skipped", "C": "succeeded"}
    assert space.column("select v from log") == ["c"]


def test_retries_keep_each_attempt(space):
    run = space.define(on("log", {"insert": "select 'x' as v"}, {"sql": "select 1 / 0"}, retries=2)).fail().run
    assert list(Step.objects.filter(run=run, code="A").order_by("id").values_list("attempt", "superseded")) == [
        (1, True), (2, True), (3, False)
    ]  # fmt: skip
    assert space.rows("select * from log") == []


def test_a_dtp_without_activities_succeeds(space):
    assert space.define().run()["activities"] == []


def test_saved_sql_is_not_parsed_again_unless_a_value_names_its_table(space):
    day, name = {"day": {"value": "${yyyy-MM-dd}"}}, {"name": {"value": "other"}}
    space.define(
        on("t", {"insert": "select n as id, '${day}' as day from other"}, parameters=day),
        on("log", {"insert": "select n as v from ${name}"}, code="B", parameters=name),
    )
    analyse.cache_clear()
    plan = RunContext(draft_run(User.system(), space.dtp(), Launch())[0]).make_plan()
    assert analyse.cache_info().misses == 1
    assert [node.reads for node in plan.root.nodes] == [(Resource(space.code, "other"),)] * 2


def planned(space, day, **parameters):
    wanted = Launch(times=RunTimes.for_business_date(date.fromisoformat(day), "UTC"), parameters=parameters)
    return RunContext(draft_run(User.system(), space.dtp(), wanted)[0]).make_or_reuse_plan().plan


def test_one_plan_serves_other_dates_and_values_until_the_code_changes(space):
    day = {"day": {"value": "${yyyy-MM-dd}"}}
    space.define(
        on("t", {"insert": "select n as id, '${v}' as v, '${day}' as day from other"}, parameters=day),
        parameters={"v": {}},
    )
    first = planned(space, "2026-01-01", v="a")
    assert planned(space, "2026-01-02", v="b") is first
    space.define(on("t", {"insert": "select '${v}' as v from log"}), parameters={"v": {}})
    assert Resource(space.code, "log") in planned(space, "2026-01-02", v="b").root.nodes[0].reads


@pytest.mark.parametrize("called", [False, True])
def test_a_plan_in_which_a_value_names_a_table_is_made_for_each_run(space, called):
    reading = on("t", {"insert": "select count(*) as id from ${name}"})
    space.define(reading, dtp="inner", parameters={"name": {}})
    space.define({"call": {"dtp": "inner"}} if called else reading, parameters={"name": {}})
    for name in ("other", "log"):
        reads = planned(space, "2026-01-01", name=name).root.nodes[0].reads
        assert [each.name for each in reads if not each.is_variable] == [name]


def test_a_plan_with_a_deferred_error_is_not_reused(space):
    space.define(note("${n}"), parameters={"n": {"type": "number"}})
    assert planned(space, "2026-01-01", n="x") is not planned(space, "2026-01-01", n="1")
