import re
from datetime import date

from tasks.models import Run
from tests.cast import unique
from tests.run_pages.world import MARKUP, ODD, text_of, url

UNTOUCHED = {
    "date": "2026-03-31",
    "parameter_day": "",
    "parameter_label": MARKUP,
    "parameter_region": "north",
    "parameter_rate": "2",
}


def post(world, role="operator", query="", dtp="main", **changes):
    return world.client(role).post(url("run_launch", world.space.dtp(dtp)) + query, UNTOUCHED | changes)


def launched(response):
    assert response.status_code == 302, text_of(response)
    return Run.objects.get(pk=response.url.split("/")[-2])


def test_defaults_that_are_left_alone_are_not_sent(world):
    run = launched(post(world))
    assert (run.parameters, run.only, run.business_date) == ({}, [], date(2026, 3, 31))
    assert run.started_by == world.operator


def test_chosen_values_activities_and_time_reach_the_run(world):
    run = launched(post(world, parameter_label="", parameter_region="south", only=[ODD], time="02:30"))
    assert (run.parameters, run.only) == ({"label": "", "region": "south"}, [ODD])
    assert run.scheduled_at.isoformat() == "2026-04-01T02:30:00+00:00"
    again = world.get("operator", "run_launch", run.dtp, like=run.pk).context["form"]
    assert [again[name].value() for name in ("parameter_region", "only", "date")] == ["south", [ODD], date(2026, 3, 31)]


def test_the_form_says_what_a_default_gives_and_launches_nothing(world):
    before = world.workspace.runs.count()
    assert "gives 2024-02-29 for this date" in text_of(post(world, refresh="defaults", date="2024-02-29"))
    assert world.workspace.runs.count() == before


def test_bad_values_stand_beside_their_fields(world):
    response = post(world, parameter_rate="two", parameter_region="west", only=["gone"], date="x")
    assert response.status_code == 422
    assert set(response.context["form"].errors) == {"parameter_rate", "parameter_region", "only", "date"}
    assert 'value="two"' in response.text
    assert "year from 2 to 9998" in text_of(post(world, date="9999-12-31"))


def test_debugging_takes_an_editor_and_can_stop_early(world):
    assert post(world, query="?debug=1").status_code == 403
    run = launched(post(world, "editor", "?debug=1", stop_after=".."))
    assert world.space.wait(run).states == {"..": "succeeded"}
    page = world.get("editor", "run_detail", run).text
    assert url("debug_partition_detail", run) in page
    assert "Resume" not in page


def test_a_long_list_of_activities_is_bounded_and_keeps_what_is_ticked(world):
    world.space.define(*({"code": f"a{n}"} for n in range(150)), dtp="long")
    offered = world.get("operator", "run_launch", world.space.dtp("long"), only="a140").context["offered"]
    assert (len(offered["rows"]), offered["more"]) == (101, 50)
    found = post(world, dtp="long", refresh="activities", find="A149", only=["a3"]).text
    assert re.findall(r'value="(\w+)"( checked)?', found) == [("a3", " checked"), ("a149", "")]


def test_a_missing_permission_offers_a_request(world):
    name = unique("rate")
    world.space.update({"globals": [{"name": name, "value": "7", "controlled": True}]})
    world.space.define({"operations": [{"sql": f"select ${{{name}}}"}]}, dtp="locked")
    response = post(world, dtp="locked")
    assert response.status_code == 422
    assert f"?workspace={world.workspace.code}&amp;variable={name}" in response.text
    assert not world.space.dtp("locked").runs.exists()
