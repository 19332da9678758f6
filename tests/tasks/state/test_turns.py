from random import Random

import pytest
from django.db import transaction

from tasks.models import Run
from tasks.runs.cancelling import cancel
from tasks.runs.report import waiting_for
from tasks.state.admission import take_turn
from tests.installation import wait_for
from tests.tasks.activities import note, on, setting, sql
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import changing_queue, taking_turn
from workspaces.models import Turn, User


def holding(space, dataset):
    return taking_turn(space.workspace, "a load", Resources.of(writes=[Resource(space.code, dataset)]))


def test_conflicting_runs_wait_in_order_of_arrival_with_the_code_that_they_froze(space):
    with holding(space, "log"):
        runs = [
            space.define(on("log", {"insert": f"select '{name}' || count(*) as v from log"})).launch() for name in "abc"
        ]
        wait_for(lambda: f"a load (over {space.code}.log)" in waiting_for(runs[0]))
        assert space.define(on("other", {"insert": "select 1 as n"}), dtp="free").run("free")
        assert {run.state for run in Run.objects.filter(pk__in=[run.pk for run in runs])} == {"queued"}
    assert [space.wait(run)["state"] for run in runs] == ["succeeded"] * 3
    assert space.column("select v from log order by 1") == ["a0", "b1", "c2"]
    assert not Turn.objects.filter(workspace=space.workspace).exists()


def test_a_queued_run_is_cancelled_at_once(space):
    with holding(space, "log"):
        run = space.define(note("x")).launch()
        cancel(User.system(), run)
        result = space.wait(run)
    assert (result["state"], result.states) == ("cancelled", {"A": "not_run"})


def test_cancel_ends_queries_and_scripts_and_rolls_back(space):
    run = space.define(
        on("log", {"insert": "select 'x' as v"}, {"sql": "select pg_sleep(300)"}),
        {"code": "B", "operations": [{"shell": "echo begun; sleep 300 & wait"}]},
        sql("select 1", code="C", level=2),
    ).launch()
    space.wait_until_running(run, "A")
    wait_for(lambda: run.steps.filter(log_chunks__text="begun\n").exists(), what="the log of a running script")
    cancel(User.system(), run)
    assert space.wait(run).states == {"A": "cancelled", "B": "cancelled", "C": "not_run"}
    assert space.rows("select * from log") == []
    assert space.rows("select from pg_locks where relation = 'log'::regclass and mode = 'RowExclusiveLock'") == []


def test_a_timeout_holds_against_sql_that_resists_it(space):
    stubborn = """set statement_timeout = 0;
        do $$ begin loop begin perform pg_sleep(9); exception when query_canceled then end; end loop; end $$"""
    assert "timeout of 1 s" in space.define(sql(stubborn, timeout=1)).fail()["error"]


def test_a_run_whose_default_refers_to_a_stored_variable_waits_for_its_setter(space):
    space.define(on("other", setting("MARK", "'new'", "workspace")))
    space.define(note("${since}"), dtp="reader", parameters={"since": {"default": "${MARK}"}})
    with holding(space, "other"):
        space.launch()
        reader = space.launch("reader")
        wait_for(lambda: reader.steps.filter(state="waiting").exists() or not Run.objects.get(pk=reader.pk).is_active)
    assert space.wait(reader)["state"] == "succeeded"
    assert space.column("select v from log") == ["new"]


@pytest.mark.parametrize("seed", range(3))
def test_a_turn_is_granted_exactly_when_no_earlier_one_conflicts(space, seed):
    random, claims = Random(seed), {}
    names = [Resource(space.code, name) for name in "abcdef"]
    with transaction.atomic():
        for step in range(1, 80):
            with changing_queue():
                chosen, change = (
                    random.choice(list(claims) or [None]),
                    random.choice(["join", "join", "narrow", "leave"]),
                )
                if change == "leave" and chosen:
                    Turn.objects.filter(run_id=chosen).delete()
                    del claims[chosen]
                else:
                    pk, resources = -step, Resources.of(random.sample(names, 2), random.sample(names, 1))
                    if change == "narrow" and chosen:
                        pk, resources = chosen, Resources.of(claims[chosen].reads, ())
                    take_turn(Run(pk=pk, workspace=space.workspace, snapshots={"main": 0}), resources)
                    claims[pk] = resources
            order = list(claims)
            free = {pk for at, pk in enumerate(order) if not any(claims[pk].contested(claims[e]) for e in order[:at])}
            assert set(Turn.objects.filter(run_id__lt=0, granted=True).values_list("run_id", flat=True)) == free
        transaction.set_rollback(True)


def test_a_run_ends_when_a_crash_undoes_what_an_idle_worker_process_had_recorded(space, installation):
    run = space.define(note("once")).run().run
    root = run.steps.get(kind="root")
    with installation.connect() as database, database.transaction():
        # The last statement of a worker process that has just ended a run is its commit.
        found = "select pid from pg_stat_activity where datname = current_database() and query = 'COMMIT'"
        workers = [pid for (pid,) in database.execute(found)]
        database.execute("update tasks_run set state = 'running' where id = %s", [run.pk])
        database.execute("update tasks_step set state = 'running' where id = %s", [root.pk])
        database.execute("select pg_terminate_backend(pid) from pg_stat_activity where pid = any(%s)", [workers])
    assert space.wait(run)["state"] == "succeeded"
    assert space.column("select v from log") == ["once"]
