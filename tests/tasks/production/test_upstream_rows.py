"""A run sees the rows and outputs of exactly the run that it waited for."""

from datetime import date
from random import Random

import pytest

from tasks.models import Run
from tasks.production.backfills import BackfillRequest, start_backfill
from tasks.production.triggering import start_due
from tasks.runs.cancelling import cancel
from tasks.runs.report import waiting_for
from tasks.runs.resuming import resume
from tests.installation import wait_for
from tests.tasks.production.clock import at, scheduled, schedules_of, tick
from tests.tasks.production.conftest import DATASETS, logged, note
from tests.tasks.production.test_schedules import in_threads
from variables.dates import RunTimes
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Turn, User

HOURLY = "0 * * * *"
SLOT = {"slot": {"value": "$[dd HH]"}}
UNLESS_BROKEN = "1 / (select (count(*) = 0)::int from broken where day = '${slot}') = 1"


@pytest.fixture
def space(make_space):
    stages = [{"code": code, "columns": {"slot": "text"}} for code in ("stage", "second")]
    return make_space({"timezone": "Europe/Berlin", "datasets": [*DATASETS, *stages]})


def load(query="select '${slot}' as slot", **activity):
    operations = [{"insert": query}, {"sql": "select setv('slot', '${slot}')"}]
    filling = {"target": "stage", "empty": True, "outputs": {"slot": {}}, "parameters": SLOT}
    return filling | {"operations": operations} | activity


def use(source="load/A", rows="stage", **activity):
    """Return an activity that logs its slot, the rows that it finds and the output that it gets."""
    parameters = SLOT | {"output": {"type": "cross_node", "from": source, "output": "slot"}}
    text = f"${{slot}}, ' || (select string_agg(slot, '+' order by slot) from {rows}) || ', ${{output}}"
    return note(text, **{"after": [source], "parameters": parameters} | activity)


def break_on(space, slot):
    rows = {"target": "broken", "empty": True, "operations": [{"insert": f"select '{slot}' as day"}]}
    space.define(rows, dtp="break").run("break")


def settle(space):
    wait_for(lambda: not space.workspace.runs.filter(state__in=Run.ACTIVE, is_held=False).exists())


def run_of(space, dtp, moment):
    return space.dtp(dtp).runs.get(scheduled_at=at(moment), trigger="schedule")


def alike(*slots):
    return [f"{slot}, {slot}, {slot}" for slot in slots]


def test_a_chain_and_a_fan_catch_up_slot_by_slot_with_two_schedulers(space):
    scheduled(space, HOURLY, load(), dtp="load")
    scheduled(space, HOURLY, load("select slot from stage", target="second", after=["load/A"]), dtp="copy")
    scheduled(space, HOURLY, use(rows="(table stage union table second) t", after=["load/A", "copy/A"]))
    in_threads(*[lambda: start_due(at("2046-03-01T08:00"), schedules_of(space))] * 2)
    settle(space)
    assert logged(space) == alike(*(f"01 0{hour}" for hour in range(1, 9)))


@pytest.mark.parametrize(
    ("loads", "uses", "expected"),
    [
        ("0 5 * * *", "0 1 * * *", ["01 01, 01 05, 01 05", "02 01, 02 05, 02 05"]),
        ("0 1,3,5 * * *", "0 4 * * *", ["01 04, 01 03, 01 03", "02 04, 02 03, 02 03"]),
    ],
)
def test_different_expressions_catch_up_as_they_would_have_run(space, loads, uses, expected):
    scheduled(scheduled(space, loads, load(), dtp="load"), uses, use())
    tick(space, "2046-03-02T23:00")
    settle(space)
    assert logged(space) == expected


def test_a_run_by_hand_cannot_come_between(space):
    scheduled(scheduled(space, HOURLY, load(), dtp="load"), HOURLY, use())
    with taking_turn(space.workspace, "a load", Resources.of(writes=[Resource(space.code, "stage")])):
        tick(space, "2046-03-01T01:00")
        space.launch("load", date="2020-01-01")
        assert "of load (queued) to succeed" in waiting_for(space.dtp().runs.get())
    settle(space)
    assert logged(space) == alike("01 01")


def test_a_failed_slot_holds_only_its_own_downstream_and_no_other_slot_replaces_it(space):
    scheduled(scheduled(space, HOURLY, load(condition=UNLESS_BROKEN), dtp="load"), HOURLY, use())
    break_on(space, "01 02")
    tick(space, "2046-03-01T03:00")
    settle(space)
    failed, held = (run_of(space, dtp, "2046-03-01T02:00") for dtp in ("load", "main"))
    assert waiting_for(held) == f"Waits for run {failed.pk} of load (failed) to succeed."
    assert not Turn.objects.filter(workspace=space.workspace).exists()
    break_on(space, "never")
    resume(User.system(), failed)
    assert space.wait(held)["state"] == "succeeded"
    assert logged(space) == alike("01 01", "01 03", "01 02")


def test_a_failed_downstream_blocks_nothing_and_is_not_resumed_on_another_slots_rows(space):
    scheduled(scheduled(space, HOURLY, load(), dtp="load"), HOURLY, use(condition=UNLESS_BROKEN))
    break_on(space, "01 01")
    tick(space, "2046-03-01T02:00")
    settle(space)
    break_on(space, "never")
    failed, later = run_of(space, "main", "2046-03-01T01:00"), run_of(space, "load", "2046-03-01T02:00")
    error = space.wait(resume(User.system(), failed))["error"]
    assert f"run {later.pk} has changed the rows of stage" in error
    assert "scheduled time 2046-03-01 01:00" in error
    repeat = space.run("load", times=RunTimes.at(failed.scheduled_at, "Europe/Berlin")).run
    assert space.wait(resume(User.system(), failed)).run.upstream_runs == [repeat.pk]
    assert logged(space) == alike("01 02", "01 01")


@pytest.mark.parametrize(
    ("writing", "expected"),
    [({}, []), ({"slice": "slot = '${slot}'"}, alike("01 01")), ({"empty": False}, alike("01 01"))],
    ids=["replaced", "sliced", "appended"],
)
def test_a_run_that_another_upstream_delays_fails_only_if_its_rows_are_gone(space, writing, expected):
    scheduled(scheduled(space, "0 1,2 * * *", load(**writing), dtp="load"), "0 3 * * *", {}, dtp="late")
    scheduled(space, "0 1 * * *", use(rows="stage where slot <= '${slot}'", after=["load/A", "late/A"]))
    tick(space, "2046-03-01T03:00")
    result = space.wait(space.dtp().runs.get())
    assert (result["state"], logged(space)) == ("succeeded" if expected else "failed", expected)
    if not expected:
        assert space.wait(resume(User.system(), result.run, keep_results=True))["state"] == "succeeded"


def test_a_run_with_other_parameters_does_not_count_for_a_slot(space):
    region = {"region": {"default": "north"}}
    scheduled(scheduled(space, "0 5 * * *", load(), dtp="load", parameters=region), "0 1 * * *", use())
    space.run("load", date="2046-02-28", parameters={"region": "south"})
    tick(space, "2046-03-01T01:00")
    tick(space, "2046-03-01T05:00")
    settle(space)
    assert logged(space) == ["01 01, 01 05, 01 05"]


def test_nothing_comes_between_the_runs_of_a_backfills_date(space):
    slow = load(condition="pg_sleep(0.3) is not null")
    space.define(slow, dtp="load").define(use())
    wanted = BackfillRequest(date(2026, 3, 1), date(2026, 3, 2), downstream=True)
    runs = list(start_backfill(User.system(), space.dtp("load"), wanted).runs.order_by("pk"))
    for run in runs[::2]:
        wait_for(space.workspace.runs.filter(pk=run.pk).exclude(state="queued").exists)
        space.launch("load", date="2020-01-20")
    assert space.wait(runs[-1])["state"] == "succeeded"
    assert logged(space) == alike("02 00", "03 00")


def test_a_backfill_with_downstream_dtps_continues_after_a_failure(space):
    space.define(load(condition=UNLESS_BROKEN), dtp="load").define(use())
    break_on(space, "02 00")
    wanted = BackfillRequest(date(2026, 3, 1), date(2026, 3, 2), downstream=True)
    runs = list(start_backfill(User.system(), space.dtp("load"), wanted).runs.order_by("pk"))
    settle(space)
    break_on(space, "never")
    resume(User.system(), runs[0])
    assert space.wait(runs[-1])["state"] == "succeeded"
    assert logged(space) == alike("02 00", "03 00")


def test_a_backfill_of_the_downstream_alone_takes_each_slots_own_output(space):
    schedule = {"cron": "0 1,2 29 2 *"}
    space.define(load(empty=False), dtp="load", schedule=schedule)
    space.define(use(rows="stage where slot = '${slot}'"), schedule=schedule)
    for dtp in ("load", "main"):
        backfill = start_backfill(User.system(), space.dtp(dtp), BackfillRequest(date(2024, 2, 28), date(2024, 2, 28)))
        space.wait(backfill.runs.latest("pk"))
    assert logged(space) == alike("29 01", "29 02")


def test_failures_and_cancellations_during_a_long_catch_up_never_mix_slots(space):
    """The catch-up spans several of the scheduler's batches. The slots that end in 3 fail upstream."""
    flaky = load(condition="1 / (right('${slot}', 1) <> '3')::int = 1")
    scheduled(space, HOURLY, flaky, dtp="load")
    scheduled(space, HOURLY, load("select slot from stage", target="second", after=["load/A"]), dtp="copy")
    scheduled(space, HOURLY, use("copy/A", "second"))
    runs = tick(space, "2046-03-02T06:00")
    for run in Random(7).sample(runs, 8):
        cancel(User.system(), run)
    settle(space)
    done = space.dtp().runs.filter(state="succeeded").order_by("scheduled_at")
    slots = [f"{RunTimes.at(run.scheduled_at, run.timezone).scheduled:%d %H}" for run in done]
    assert len(slots) >= 30 - 3 - 8
    assert logged(space) == alike(*slots)
    assert not space.dtp().runs.filter(state="failed").exists()
