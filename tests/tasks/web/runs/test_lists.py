from datetime import UTC, datetime, timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from tasks.models import Schedule
from tests.spaces import Space
from tests.tasks.web.runs.world import FILE, World, text_of, url
from variables.dates import RunTimes


@pytest.fixture(scope="module")
def world(installation):
    world = World(Space(FILE))
    world.good = world.space.run(date="2026-01-31").run
    world.partial = world.space.run(date="2026-02-28", only=["aside"]).run
    world.bad = world.space.fail("broken", date="2026-03-31").run
    return world


def operations(world, role):
    response = world.client(role).get(reverse("operations"))
    return {section.name: list(section.page) for section in response.context["sections"]}, response


def test_filters_narrow_the_runs(world):
    def listed(**query):
        return list(world.get("viewer", "run_list", world.workspace.code, **query).context["page"])

    assert listed() == [world.bad, world.partial, world.good]
    assert listed(state="failed") == listed(q="BROK") == listed(q=f"#{world.bad.pk}") == [world.bad]
    assert listed(since="2026-02-01", until="2026-02-28") == [world.partial]
    assert listed(trigger="schedule") == []


def test_search_finds_a_run_for_members_only(world):
    query, link = {"q": f"run {world.bad.pk}"}, url("run_detail", world.bad)
    assert link in world.client("viewer").get(reverse("search"), query).text
    assert link not in world.client("outsider").get(reverse("search"), query).text


def test_history_has_a_cell_where_an_activity_ran(world):
    rows = world.get("viewer", "run_history", world.space.dtp()).context["rows"]
    states = {code: [cell and cell["state"] for cell in cells] for _, code, cells in rows}
    assert states == {"..": [None, "succeeded"], "$(x);#%s": [None, "succeeded"], "aside": ["succeeded"] * 2}


def test_operations_shows_a_persons_own_workspaces(world):
    next_at = timezone.now() + timedelta(hours=2)
    schedule = Schedule.objects.create(dtp=world.space.dtp(), cron="0 2 * * *", timezone="Asia/Tokyo", next_at=next_at)
    sections, response = operations(world, "viewer")
    assert sections == {"failed": [world.bad], "running": [], "waiting": [], "due": [schedule]}
    assert "processes busy" in text_of(response)
    assert "Host" not in response.text
    assert not any(operations(world, "outsider")[0].values())
    schedule.delete()


def test_a_failure_leaves_operations_once_its_date_has_succeeded(make_space):
    world = World(make_space("").define({"operations": [{"sql": "select 1 / 0"}]}))
    failed = world.space.fail(date="2026-03-31").run
    world.space.define({"operations": [{"sql": "select 1"}]}).run(date="2026-04-30")
    assert operations(world, "viewer")[0]["failed"] == [failed]
    world.space.run(date="2026-03-31")
    assert operations(world, "viewer")[0]["failed"] == []


def test_only_the_same_slot_and_parameters_fix_a_failure(make_space):
    def define(divisor, cron):
        activity = {"operations": [{"sql": f"select 1 / {divisor}"}]}
        return space.define(activity, parameters={"region": {"default": "north"}}, schedule={"cron": cron})

    def at(hour):
        return RunTimes.at(datetime(2024, 2, 29, hour, tzinfo=UTC), "UTC")

    world = World(space := make_space(""))
    failed = define(0, "0 1,2 29 2 *").fail(times=at(1)).run
    define(1, "0 1,2 29 2 *").run(times=at(2))
    space.run(date="2024-02-28")
    space.run(times=at(1), parameters={"region": "south"})
    assert operations(world, "viewer")[0]["failed"] == [failed]
    space.run(times=at(1), parameters={"region": "north"})
    assert operations(world, "viewer")[0]["failed"] == []
    define(0, "0 5 29 2 *").fail(times=at(5))
    define(1, "0 5 29 2 *").run(date="2024-02-28")
    assert operations(world, "viewer")[0]["failed"] == []


def test_run_again_repeats_the_second_of_two_equal_wall_times(make_space):
    world = World(make_space("timezone: Europe/Berlin").define({}))
    run = world.space.run(times=RunTimes.at(datetime.fromisoformat("2026-10-25T02:00+01:00"), "Europe/Berlin")).run
    address = f"{url('run_launch', run.dtp)}?like={run.pk}"
    world.client("operator").post(address, {"date": "2026-10-24", "time": "02:00"})
    assert [each.scheduled_at for each in run.dtp.runs.all()] == [run.scheduled_at] * 2
