from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from django.db import connection, transaction

from tasks.models import Dtp, Schedule
from tasks.production.publishing import go_back, publish
from tasks.production.schedules import set_paused
from tasks.production.triggering import start_due
from tasks.state.runs import cancel_waiting
from tests.cast import Cast
from tests.installation import wait_for
from tests.tasks.production.clock import at, scheduled, schedules_of, tick
from tests.tasks.production.conftest import DATASETS, NEVER, logged, note
from workspaces.errors import Forbidden, Refusal
from workspaces.models import Notification, User

YEAR = 2046


def in_threads(*jobs):
    def closing(job):
        try:
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(closing, jobs))


@pytest.mark.parametrize(
    ("zone", "cron", "outage"),
    [("Europe/Berlin", "30 2 * * *", date(YEAR, 3, 24)), ("America/New_York", "30 1,2 * * *", date(YEAR, 11, 3))],
)
def test_every_slot_of_a_year_runs_once_with_two_schedulers_and_an_outage(make_space, zone, cron, outage):
    """The runs wait for an upstream that never comes, so the workers have nothing to do."""
    space = make_space({"timezone": zone}).define({}, dtp="idle")
    scheduled(space, cron, {"after": ["idle/A"]}, since=f"{YEAR}-01-01T00:00")
    start, changes = (
        datetime(YEAR, 1, 1, tzinfo=UTC),
        [date(YEAR, *day) for day in ((3, 11), (3, 25), (10, 28), (11, 4))],
    )
    moments = [start + timedelta(minutes=30 * step) for step in range(365 * 48 + 1)]
    ticks = [now for step, now in enumerate(moments) if step % 240 == 0 or (now.date() in changes and now.hour < 9)]
    ticks = [now for now in ticks if not 0 <= (now.date() - outage).days < 3]

    def scheduler():
        for now in ticks:
            start_due(now, schedules_of(space))

    in_threads(scheduler, scheduler)
    runs = space.workspace.runs.order_by("pk")
    days = [date(YEAR, 1, 1) + timedelta(days=number) for number in range(365)]
    hours = [int(hour) for hour in cron.split()[1].split(",")]
    walls = [datetime(*day.timetuple()[:3], hour, 30, tzinfo=ZoneInfo(zone)) for day in days for hour in hours]
    expected = [(wall.astimezone(UTC), wall.date() - timedelta(days=1)) for wall in walls]
    assert list(runs.values_list("scheduled_at", "business_date")) == expected
    cancel_waiting(runs)


def test_missed_slots_of_all_schedules_are_caught_up_in_order(space):
    scheduled(space, "0 2 * * *", note("late ${day}"), dtp="late")
    scheduled(space, "0 1 * * *", note("early ${day}"), dtp="early")
    runs = tick(space, "2046-03-03T01:00")
    assert {(run.trigger, run.account) for run in runs} == {("schedule", space.workspace)}
    space.wait(runs[-1])
    assert logged(space) == [
        *("early 2046-02-28", "late 2046-02-28", "early 2046-03-01", "late 2046-03-01", "early 2046-03-02")
    ]
    assert tick(space, "2046-03-03T01:59") == []


def test_the_installations_scheduler_starts_a_due_slot(space):
    scheduled(space, NEVER, note())
    schedules_of(space).update(next_at=at("2024-02-29T00:00"))
    assert space.wait(wait_for(space.workspace.runs.first))["state"] == "succeeded"
    assert logged(space)[0] == "2024-02-28"
    set_paused(User.system(), space.dtp(), True)


def test_a_pause_is_not_caught_up_and_outlasts_an_edit(space):
    cast = Cast(scheduled(space, "0 1 * * *", note()).workspace)
    with pytest.raises(Forbidden):
        set_paused(cast.viewer, space.dtp(), True)
    set_paused(cast.operator, space.dtp(), True)
    space.define(note(), schedule={"cron": "0 3 * * *"})
    assert tick(space, "2046-03-05T12:00") == []
    set_paused(cast.operator, space.dtp(), False, at("2046-03-05T12:00"))
    assert [run.scheduled_at for run in tick(space, "2046-03-06T12:00")] == [at("2046-03-06T03:00")]


def test_it_follows_the_document_and_the_zone(space):
    scheduled(space, NEVER, note())
    due = schedules_of(space).get().next_at
    space.define(note(), schedule={"cron": NEVER}, description="Edited")
    assert schedules_of(space).get().next_at == due
    space.update({"timezone": "Asia/Tokyo"})
    assert f"{schedules_of(space).get().next_at:%m-%d %H:%M}" == "02-28 15:00"
    space.define(note())
    with pytest.raises(Refusal, match="no schedule"):
        set_paused(User.system(), space.dtp(), True)


def test_a_broken_schedule_holds_up_no_other_and_loses_no_slot(space, make_space):
    admin = Cast(scheduled(space, "0 1 * * *", note()).workspace).admin
    space.workspace = space.update({"mode": "dev_prod"}).workspace
    sound = scheduled(make_space({"datasets": DATASETS}), "0 2 * * *", note())
    scheduled(sound, "0 0 * * *", note(), dtp="garbled")
    Schedule.objects.filter(dtp=sound.dtp("garbled")).update(timezone="Nowhere")
    for moment in ("2046-03-02T06:00", "2046-03-02T07:00"):
        start_due(at(moment), schedules_of(space, sound))
    assert [run.dtp.code for run in sound.workspace.runs.all()] == ["main", "main"]
    assert "Publish it first" in schedules_of(space).get().problem
    assert Notification.objects.filter(user=admin).count() == 1
    publish(admin, space.dtp())
    assert [(run.version, run.environment) for run in tick(space, "2046-03-02T07:00")] == [(1, "prod")] * 2
    assert schedules_of(space).get().problem == ""


def test_a_dtp_that_is_being_saved_holds_up_no_other(space):
    scheduled(scheduled(space, "0 1 * * *", note(), dtp="locked"), "0 2 * * *", note())
    with transaction.atomic():
        Dtp.objects.select_for_update(no_key=True).get(pk=space.dtp("locked").pk)
        [made] = in_threads(lambda: tick(space, "2046-03-01T02:00"))
    assert [run.dtp.code for run in [*made, *tick(space, "2046-03-01T02:01")]] == ["main", "locked"]


def test_in_dev_prod_the_live_version_is_what_counts(shop):
    shop.define(note(), schedule={"cron": NEVER})
    assert not schedules_of(shop).exists()
    first, _ = publish(User.system(), shop.dtp())
    shop.define(note(), schedule={"cron": "5 0 29 2 *"})
    assert schedules_of(shop).get().cron == NEVER
    publish(User.system(), shop.dtp())
    assert schedules_of(shop).get().cron == "5 0 29 2 *"
    go_back(User.system(), first)
    assert schedules_of(shop).get().cron == NEVER


@pytest.mark.parametrize(
    ("now", "cron", "next_at"),
    [
        ("2046-03-01T03:00", "0 5 * * *", "2046-03-01T05:00"),
        ("2046-03-01T03:00", "0 2 * * *", "2046-03-01T02:00"),
        ("2046-03-04T03:00", "0 5 * * *", "2046-03-01T05:00"),
    ],
)
def test_a_new_expression_loses_no_business_date(space, monkeypatch, now, cron, next_at):
    scheduled(space, "0 4 * * *", note())
    monkeypatch.setattr("tasks.production.schedules.timezone", SimpleNamespace(now=lambda: at(now)))
    space.define(note(), schedule={"cron": cron})
    assert schedules_of(space).get().next_at == at(next_at)
