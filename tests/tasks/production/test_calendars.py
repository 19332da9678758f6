from datetime import UTC, date, datetime
from itertools import islice
from types import SimpleNamespace

import pytest
import yaml

from tasks.alerts.notices import notify_of_missed_deadline
from tasks.alerts.subscriptions import set_subscribed
from tasks.models import Deadline, Run
from tasks.production.deadlines import check_deadlines
from tasks.production.publishing import publish
from tasks.production.schedule_status import schedule_status
from tasks.production.schedules import restart, set_paused
from tasks.runs.resuming import resume
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast
from tests.tasks.production.clock import at, schedules_of, tick
from tests.tasks.production.conftest import NEVER, logged, note
from variables.dates import RunTimes
from variables.expressions import expand
from variables.timetable import Timetable
from workspaces.errors import Forbidden, Refusal
from workspaces.models import AuditEvent, Notification, User
from workspaces.utilities.working_days import WorkingDays

BAVARIA = WorkingDays.of({"country": "DE", "subdivision": "BY", "closed": ["2026-02-03"], "open": ["2026-05-30"]})


@pytest.mark.parametrize(
    ("schedule", "days", "words"),
    [
        ({"working_day": 3, "at": "06:00"}, "01-07 02-05 03-04 04-07 05-06", "on the 3rd working day of each month"),
        ({"working_day": -1, "at": "06:00"}, "01-30 02-27 03-31 04-30 05-30", "on the last working day of each month"),
        ({"working_day": 21, "at": "06:00"}, "01-30 02-27 03-30 04-30 05-30", "on the 21st working day of each month"),
        ({"at": "06:00", "working_days": True}, "01-02 01-05 01-07 01-08 01-09", "every working day"),
        ({"cron": "0 6 1 * *", "working_days": True}, "04-01 06-01 07-01 09-01 10-01", "on working days only"),
    ],
)
def test_slots_fall_on_working_days(schedule, days, words):
    timetable = Timetable.of(schedule, "Europe/Berlin", BAVARIA)
    slots = [RunTimes.at(slot, timetable.zone).scheduled for slot in islice(timetable.upcoming(at("2026-01-01")), 5)]
    assert [f"{slot:%m-%d %H:%M}" for slot in slots] == [f"{day} 06:00" for day in days.split()]
    assert str(timetable).startswith("At 06:00") and str(timetable).endswith(words)


def test_a_country_gives_its_weekend_and_the_weekend_days_on_which_it_works():
    assert [date(2026, 3, day) in WorkingDays("EG") for day in (5, 6, 7, 8)] == [True, False, False, True]
    assert date(2024, 2, 4) in WorkingDays("CN")
    assert WorkingDays("US").reason_off(date(2021, 12, 31)) == "New Year's Day (observed)"


def test_add_working_days():
    times = RunTimes.at(at("2026-04-07T06:00"), "Europe/Berlin")
    text = "$[add_working_days(MM-dd HH,-1)] ${add_working_days(MM-dd,0)} ${add_working_days(MM-dd,5)+1}"
    assert expand(text, times.on(BAVARIA), None) == "04-02 06 04-06 04-14"
    assert expand(text, times, None) == "04-06 06 04-06 04-14"
    with pytest.raises(Refusal, match="at most 5,000 days"):
        expand("${add_working_days(yyyy,5001)}", times, None)
    with pytest.raises(Refusal, match="known from 1991 to 2100"):
        expand("${add_working_days(yyyy,1)}", RunTimes.at(at("1980-01-01"), "UTC").on(BAVARIA), None)


def test_the_file_keeps_the_calendar_and_refuses_what_could_not_run(space):
    calendar = {"country": "DE", "subdivision": "BY", "closed": ["2026-12-31", "2026-12-24"]}
    editor = Cast(space.workspace).editor
    with pytest.raises(Forbidden):
        space.update({"calendar": calendar}, editor)
    assert "added the closed days 2026-12-24, 2026-12-31" in space.update({"calendar": calendar}).changes[0]
    assert "from none to DE" in AuditEvent.objects.get(workspace=space.code, action="workspace.calendar").detail
    space.define(note(), schedule={"working_day": -1, "at": "6:00"}, deadline={"at": "18:00"})
    text = export_workspace(editor, space.workspace)
    assert yaml.load(text, yaml.BaseLoader)["dtps"][0]["schedule"] == {"working_day": "-1", "at": "06:00"}
    assert import_workspace(editor, text).changes == []
    for body, words in {
        "calendar: {country: Germany}": "Did you mean DE",
        "calendar: {country: DE, subdivision: XX}": "no subdivision 'XX'",
        "calendar: {closed: [24.12.2026]}": "not a day",
        "calendar: {closed: [2026-12-24], open: [2026-12-24]}": "both closed and open",
        "dtps: [{code: x, schedule: {working_day: 3}}]": "needs a time of day",
        "dtps: [{code: x, schedule: {working_day: 0, at: 06:00}}]": "no working day 0",
        "dtps: [{code: x, schedule: {at: 24:00}}]": "not a time of day",
        "dtps: [{code: x, schedule: {cron: 0 6 25 12 *, working_days: true}}]": "never falls on a working day",
        "dtps: [{code: main, parameters: {period: {}}}]": "period has no default, so every run that its schedule",
        "dtps: [{code: x, parameters: {p: {}}, triggers: [{dataset: log}]}]": "every run that a trigger starts",
    }.items():
        with pytest.raises(Refusal, match=f"(?s)[Ll]ine 3.*{words}"):
            space.update(body)
    set_paused(User.system(), space.dtp(), True)


def test_a_schedule_that_an_earlier_release_saved_without_a_default_says_so(space):
    dtp = space.define(note(), schedule={"cron": NEVER}).dtp()
    set_paused(User.system(), dtp, True)
    dtp.document["parameters"] = {"period": {}}
    dtp.save()
    space.define(note("still editable"), schedule={"cron": NEVER}, parameters={"period": {}})
    assert "period has no default" in schedule_status(dtp).problem
    with pytest.raises(Refusal, match="period has no default"):
        set_paused(User.system(), dtp, False)
    shop = space.update({"mode": "dev_prod"}).workspace
    with pytest.raises(Refusal, match="period has no default"):
        publish(User.system(), shop.dtps.get())


def test_a_run_keeps_its_calendar_until_it_is_resumed_with_todays_code(space):
    parameters = {"before": {"value": "${add_working_days(yyyy-MM-dd,-1)}"}}
    gate = "1 / (select count(*) from broken) = 1"
    space.define(note("${before}", parameters=parameters, condition=gate))
    space.define({"target": "broken", "operations": [{"insert": "select 'x' as day"}]}, dtp="repair")
    frozen, renewed = (space.fail(date="2026-03-04").run for _ in range(2))
    space.workspace = space.update({"calendar": {"closed": ["2026-03-03"]}}).workspace
    space.run("repair")
    space.wait(resume(User.system(), frozen))
    space.wait(resume(User.system(), renewed, current=True))
    assert logged(space) == ["2026-03-03", "2026-03-02"]


def test_a_result_is_reused_only_while_the_calendar_gives_the_same_day(space):
    parameters = {"before": {"value": "${add_working_days(yyyy-MM-dd,-1)}"}}
    operations = [{"insert": "select '${before}' as v"}]
    space.define({"target": "log", "empty": True, "parameters": parameters, "operations": operations})
    first, reused = space.run(date="2026-03-04"), []
    for closed in ("2026-12-24", "2026-03-03"):
        space.workspace = space.update({"calendar": {"closed": [closed]}}).workspace
        reused.append(space.run(date="2026-03-04", force=False).entry("A")["reused"])
    assert (reused, logged(space)) == ([first["id"], None], ["2026-03-02"])


def test_a_new_calendar_neither_drops_nor_repeats_a_months_run(space, monkeypatch):
    def change(now, *closed):
        monkeypatch.setattr("tasks.production.schedules.timezone", SimpleNamespace(now=lambda: at(now)))
        space.update({"calendar": {"closed": list(closed)}})
        return schedules_of(space).get().next_at

    space.define(note(), schedule={"working_day": 1, "at": "06:00"})
    restart(schedules_of(space).get(), at("2046-02-15"))
    assert change("2046-02-20", "2046-03-01", "2046-03-02") == at("2046-03-05T06:00")
    assert change("2046-03-03") == at("2046-03-01T06:00")
    assert [run.business_date for run in tick(space, "2046-03-03")] == [date(2046, 2, 28)]
    assert change("2046-03-03", "2046-03-01", "2046-03-02") == at("2046-04-02T06:00")


class Clock:
    """A DTP's deadline in the year 2046, with runs that are only rows."""

    def __init__(self, space, **starts):
        self.dtp, self.viewer = space.define(note(), **starts).dtp(), Cast(space.workspace).viewer
        set_paused(User.system(), self.dtp, True)
        set_subscribed(self.viewer, self.dtp, True)
        self.deadlines = Deadline.objects.filter(dtp=self.dtp)
        start = at("2046-03-01T00:00")
        self.deadlines.update(since=start, next_at=self.deadlines.get().timetable.next_slot(start))

    def succeeded(self, scheduled, finished=None, **fields):
        times, ended = RunTimes.at(at(scheduled), "Europe/Berlin"), at(finished or scheduled)
        run = {"workspace": self.dtp.workspace, "environment": "prod", "started_by": User.system(), "snapshots": {}}
        run |= {"scheduled_at": times.scheduled, "business_date": times.business.date(), "frozen_at": ended}
        self.dtp.runs.create(state=Run.State.SUCCEEDED, created_at=ended, finished_at=ended, **run | fields)

    def notices(self, now):
        Notification.objects.filter(user=self.viewer).delete()
        for _ in range(2):
            check_deadlines(at(now).astimezone(UTC), notify_of_missed_deadline, self.deadlines)
        return list(Notification.objects.filter(user=self.viewer).values_list("text", flat=True))


def test_a_deadline_needs_the_run_of_the_last_slot_before_it(space):
    clock = Clock(space, schedule={"cron": "0 2 * * MON-FRI"}, deadline={"at": "08:00"})
    clock.succeeded("2046-03-01T02:00", only=["A"])
    assert clock.notices("2046-03-01T07:59") == []
    assert clock.notices("2046-03-01T08:00") == [
        f"{space.code}/main has not succeeded by its deadline, 2046-03-01 08:00 CET. It is paused."
    ]
    clock.succeeded("2046-03-01T10:00")
    assert len(clock.notices("2046-03-02T08:00")) == 1
    assert clock.notices("2046-03-03T08:00") == [], "Saturday has no slot"
    clock.succeeded("2046-03-05T00:00", finished="2046-03-05T07:00")
    assert clock.notices("2046-03-05T08:00") == [], "a repeat for the slot's date counts"
    assert len(clock.notices("2046-03-09T09:00")) == 1, "an outage gives one notice"
    assert clock.deadlines.get().next_at == datetime(2046, 3, 10, 7, tzinfo=UTC)


def test_a_late_run_does_not_meet_the_next_months_deadline(space):
    clock = Clock(space, triggers=[{"upload": "rates"}], deadline={"working_day": 2, "at": "18:00"})
    assert len(clock.notices("2046-03-02T18:00")) == 1
    clock.succeeded("2046-03-06T10:00")
    assert len(clock.notices("2046-04-03T18:00")) == 1
    clock.succeeded("2046-05-01T10:00")
    assert clock.notices("2046-05-02T18:00") == []
