"""One workspace's long activities keep no other workspace from starting."""

from contextlib import contextmanager

from tasks.models import Lease, Step
from tasks.runs.cancelling import cancel
from tasks.runs.report import waiting_for
from tasks.scheduler.fair_share import ReadyRun, below_their_share
from tasks.state import reserve
from tasks.state.leases import live_leases
from tests.installation import wait_for
from tests.tasks.activities import note, on, sql
from tests.tasks.conftest import DATASETS
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import User


def running(run):
    return run.steps.filter(kind=Step.Kind.ACTIVITY, state=Step.State.RUNNING).count()


def processes():
    return live_leases().filter(role=Lease.Role.DEFAULT).count()


@contextmanager
def sleeping(space, activities, until_running):
    run = space.define(*(sql("select pg_sleep(300)", code=f"s{n}") for n in range(activities)), dtp="sleep").launch(
        "sleep"
    )
    try:
        wait_for(lambda: running(run) >= until_running)
        yield run
    finally:
        cancel(User.system(), run)
        space.wait(run)


def test_an_idle_workspace_runs_while_another_fills_every_process(space, make_space):
    with sleeping(space, processes() + 2, processes()) as busy:
        neighbour = make_space(DATASETS).define(note("a"), note("b", code="B"))
        neighbour.run()
        assert neighbour.column("select v from log") == ["a", "b"]
        assert running(busy) == processes()


def test_a_run_that_waits_for_a_process_is_planned_and_says_why(space):
    with sleeping(space, processes(), processes()):
        run = space.define(on("other", {"insert": "select 1 as n"})).launch()
        wait_for(lambda: f"this workspace is using {processes()}, and others 0" in waiting_for(run))
        # Once it is planned, it no longer reserves the whole workspace.
        with taking_turn(space.workspace, "a load", Resources.of(writes=[Resource(space.code, "log")])):
            assert running(run) == 0
    assert space.wait(run)["state"] == "succeeded"


def test_the_last_process_of_the_reserve_is_kept_for_planning(space, make_space):
    others = [make_space(DATASETS).define(sql("select pg_sleep(300)")) for _ in range(reserve.PROCESSES)]
    with sleeping(space, processes(), processes()):
        runs = [other.launch() for other in others]
        wait_for(lambda: all(run.steps.filter(kind=Step.Kind.ACTIVITY) for run in runs))
        wait_for(lambda: sum(map(running, runs)) == reserve.PROCESSES - 1)
        late = make_space(DATASETS).define(note("late"))
        planned = late.launch()
        wait_for(lambda: planned.steps.filter(kind=Step.Kind.ACTIVITY).exists())
        assert sum(map(running, [*runs, planned])) == reserve.PROCESSES - 1
        for run in runs:
            cancel(User.system(), run)
        assert late.wait(planned)["state"] == "succeeded"


def test_a_freed_process_goes_to_the_workspace_that_has_fewer(space, make_space):
    """The many runs of the first workspace have their messages in the queue before the second has any."""
    runs = [space.define(sql("select pg_sleep(300)")).launch() for _ in range(processes() + 6)]
    try:
        wait_for(lambda: sum(map(running, runs)) == processes())
        with sleeping(make_space(DATASETS), 3, 1) as second:
            for run in [run for run in runs if running(run)][:3]:
                cancel(User.system(), run)
            wait_for(lambda: running(second) >= 2)
    finally:
        for run in reversed(runs):
            cancel(User.system(), run)


def test_the_neediest_workspace_comes_first():
    ready = [ReadyRun(10, 1, False), ReadyRun(11, 2, False), ReadyRun(12, 3, False), ReadyRun(13, 3, False)]
    assert list(below_their_share(ready, {1: 4, 2: 1}, 6)) == [12, 11]
    assert list(below_their_share(ready[:1], {1: 1}, 6)) == []
