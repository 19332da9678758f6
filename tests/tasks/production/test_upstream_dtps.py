from datetime import timedelta

import pytest
from django.utils import timezone

from tasks.production.overdue import review_held_runs
from tasks.production.schedules import set_paused
from tasks.production.triggering import start_due
from tasks.runs.cancelling import cancel
from tasks.runs.report import waiting_for
from tasks.runs.resuming import resume
from tests.tasks.production.clock import at, scheduled, schedules_of, tick
from tests.tasks.production.conftest import logged, producer, reader
from workspaces.errors import Refusal
from workspaces.models import User

DAILY = "0 2 * * *"


def test_it_waits_for_a_later_slot_of_the_same_date_and_gets_its_output(space):
    scheduled(scheduled(space, "0 5 * * *", producer(), dtp="up"), "0 1,2 * * *", reader("up/A"))
    first, second = tick(space, "2046-03-01T02:00")
    assert waiting_for(first) == "Waits for a run of up for 2046-02-28 to succeed."
    tick(space, "2046-03-01T05:00")
    assert space.wait(second)["state"] == "succeeded"
    assert logged(space) == ["2046-02-28 01", "2046-02-28 02"]


def test_slots_of_the_same_moment_meet_whichever_starts_first(space):
    hourly = producer(parameters={"day": {"value": "$[HH]"}})
    scheduled(scheduled(space, "0 * * * *", hourly, dtp="up"), "0 * * * *", reader("up/A"))
    space.wait(max(tick(space, "2046-03-01T01:00"), key=lambda run: run.dtp.code == "main"))
    start_due(at("2046-03-01T02:00"), schedules_of(space).filter(dtp__code="main"))
    early = space.dtp().runs.latest("pk")
    assert early.is_held
    tick(space, "2046-03-01T02:00")
    space.wait(early)
    assert logged(space) == ["01 01", "02 02"]


def test_a_slot_that_a_pause_drops_is_not_waited_for(space):
    scheduled(scheduled(space, "0 1,2 * * *", producer(), dtp="up"), DAILY, reader("up/A"))
    space.wait(tick(space, "2046-03-01T01:00")[0])
    start_due(at("2046-03-01T02:00"), schedules_of(space).filter(dtp__code="main"))
    set_paused(User.system(), space.dtp("up"), True)
    review_held_runs(timezone.now())
    assert space.wait(space.dtp().runs.get())["state"] == "succeeded"


def test_a_failed_upstream_holds_it_until_that_is_resumed(space):
    scheduled(scheduled(space, "0 1 * * *", producer(condition="1 / 0 = 1"), dtp="up"), DAILY, reader("up/A"))
    upstream, run = tick(space, "2046-03-01T02:00")
    space.wait(upstream)
    review_held_runs(timezone.now() + timedelta(days=2))
    assert waiting_for(run) == f"Waits for run {upstream.pk} of up (failed) to succeed."
    space.define(producer(), dtp="up")
    resume(User.system(), upstream, current=True)
    assert space.wait(run)["state"] == "succeeded"


def test_an_upstream_that_never_runs(space):
    scheduled(space.define(producer(), {"code": "B"}, dtp="up"), DAILY, reader("up/A"))
    first, second = tick(space, "2046-03-02T02:00")
    cancel(User.system(), second)
    assert space.wait(second)["state"] == "cancelled"
    space.run("up", date="2046-02-28", only=["B"])
    review_held_runs(timezone.now() + timedelta(hours=24))
    assert "Waits for a run of up" in waiting_for(first)
    review_held_runs(timezone.now() + timedelta(hours=26))
    assert "up has not run for 2046-02-28" in space.wait(first)["error"]
    resume(User.system(), first)
    space.run("up", date="2046-02-28")
    assert space.wait(first)["state"] == "succeeded"


def test_the_upstreams_of_a_called_dtp_count_and_cannot_make_a_cycle(space):
    space.define(producer(), dtp="up").define(reader("up/A"), dtp="inner")
    [run] = tick(scheduled(space, DAILY, {"call": {"dtp": "inner"}}), "2046-03-01T02:00")
    assert run.awaited_dtps == ["up"]
    cancel(User.system(), run)
    with pytest.raises(Refusal, match="cycle"):
        space.define(producer(after=["main/A"]), dtp="up")
