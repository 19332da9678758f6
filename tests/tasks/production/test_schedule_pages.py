import re
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from tasks.production.schedules import set_paused
from tasks.web.production.schedule_form import ScheduleForm, choices_for
from tests.cast import HTMX, Cast, assert_accessible
from tests.tasks.production.conftest import NEVER, note
from tests.tasks.production.test_pages import url
from tests.tasks.production.test_triggers import load
from workspaces.models import User


@pytest.mark.parametrize(
    ("repeat", "schedule"),
    [
        ("never", None),
        ("interval", {"cron": "*/15 * * * *", "working_days": True}),
        ("day", {"cron": "30 2 * * *"}),
        ("week", {"cron": "0 6 * * MON,FRI"}),
        ("month", {"cron": "5 23 L * *"}),
        ("working_day", {"working_day": -2, "at": "06:00"}),
        ("cron", {"cron": "0 6 1 * *", "working_days": True}),
    ],
)
def test_the_builder_gives_back_the_schedule_that_it_shows(repeat, schedule):
    choices = choices_for(schedule)
    form = ScheduleForm({"day": "no such day", **choices, "revision": 1}, {"cron": NEVER}, 1)
    assert (choices["repeat"], form.errors, form.document) == (repeat, {}, schedule)


def test_a_calendar_a_schedule_a_trigger_and_a_deadline_are_set_in_the_browser(space, page):
    Cast(space.define(note()).workspace).sign_in(page, "admin")
    page.goto(reverse("workspace_settings", args=[space.code]))
    page.get_by_role("link", name="Calendar", exact=True).click()
    page.get_by_label("Holidays of").select_option("DE")
    page.get_by_label("State or region").select_option("BY")
    page.get_by_label("Closed days", exact=True).fill(f"{timezone.now().year}-12-24")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("table.dense")).to_contain_text(re.compile("Epiphany.*12-24Closed", re.S))
    assert_accessible(page)

    page.goto(url("schedule_edit", space.dtp()))
    page.get_by_label("Repeat").select_option("working_day")
    page.get_by_label("Working day", exact=True).select_option("-1")
    expect(page.get_by_label("Cron expression", exact=True)).to_be_hidden()
    expect(page.locator("#meaning")).to_contain_text("At 06:00 on the last working day of each month")
    first = page.locator("#meaning caption").first.inner_text()
    page.get_by_label("Later months").click()
    expect(page.locator("#meaning caption").first).not_to_have_text(first)
    expect(page.locator("#meaning .month .slot")).to_have_count(2)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Set deadline").click()
    dialog = page.locator("#dialog")
    dialog.get_by_label("Repeat").select_option("day")
    dialog.get_by_label("Time", exact=True).fill("18:30")
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#deadline")).to_contain_text(re.compile("At 18:30 every day.*Nobody would be told", re.S))

    page.get_by_role("button", name="Add trigger").click()
    dialog.get_by_label("Dataset", exact=True).select_option("log")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("without end")
    dialog.get_by_label("Dataset", exact=True).select_option("broken")
    assert_accessible(page)
    dialog.get_by_role("button", name="Save").click()
    expect(page.locator("#triggers")).to_contain_text("When the dataset broken changes")
    load(space)
    expect(page.locator("#events")).to_contain_text(re.compile(r"changed in a load.*Run \d+", re.S), timeout=30_000)
    assert_accessible(page)
    page.get_by_label("Change: When the dataset").click()
    dialog.get_by_role("button", name="Remove").click()
    expect(page.locator("#triggers")).not_to_contain_text("When the dataset")
    starts = {key: space.dtp().document.get(key) for key in ("schedule", "triggers", "deadline")}
    assert starts == {
        "schedule": {"working_day": -1, "at": "06:00"},
        "triggers": None,
        "deadline": {"cron": "30 18 * * *"},
    }
    page.goto(url("run_detail", space.dtp().runs.get()))
    expect(page.locator("#facts")).to_contain_text("changed in a load")


def test_a_parameter_without_a_default_is_refused_and_a_paused_schedule_lists_no_slots(space, capsys):
    client = Cast(space.define(note(), parameters={"period": {}}).workspace).client("editor")
    page = url("schedule_edit", space.dtp())
    answer = client.post(page, {"repeat": "day", "at": "06:00", "revision": space.dtp().revision})
    assert (answer.status_code, "period has no default" in answer.text) == (422, True)
    space.define(note(), schedule={"cron": NEVER})
    assert "Next slots" in client.get(page).text
    call_command("schedule", space.code, "main", "--pause")
    assert capsys.readouterr().out.startswith("main is paused.\nSchedule: At 00:00 on February 29.\n")
    assert not re.search('Next slot|-02-29|date slot"><', client.get(page).text)
    assert "once it is resumed" in client.get(f"{page}?ahead=0&repeat=day&at=06:00&revision=1").text


@pytest.mark.parametrize(
    ("cron", "runs"), [("* * * * *", "1,[345]\\d\\d runs"), (NEVER, "1 run"), ("0 6 * * *", "7 runs")]
)
def test_the_backfill_form_opens_on_a_range_that_works(space, cron, runs):
    client = Cast(space.define(note(), schedule={"cron": cron}).workspace).client("operator")
    set_paused(User.system(), space.dtp(), True)
    text = client.get(url("backfill_create", space.dtp())).text
    assert re.search(f"<h2>{runs}</h2>", text)
    assert ("notice error" in text, "have not ended" in text) == (False, False)


def test_a_backfill_into_the_future_asks_first(space):
    client = Cast(space.define({}).workspace).client("operator")
    today = timezone.now().date()
    data = {"first_day": today - timedelta(days=3), "last_day": today + timedelta(days=2), "every": "day", "start": "1"}
    answer = client.post(url("backfill_create", space.dtp()), data, headers=HTMX)
    assert (answer.status_code, "have not ended" in answer.text, space.dtp().runs.count()) == (422, True, 0)
    client.post(url("backfill_create", space.dtp()), data | {"future": "on"}, headers=HTMX)
    assert space.dtp().runs.count() == 6
