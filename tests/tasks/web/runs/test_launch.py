import re
from datetime import date

from tasks.models import Run
from tasks.production.publishing import publish
from tests.cast import unique
from tests.tasks.web.runs.world import MARKUP, ODD, World, text_of, url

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
    assert 'value="02:30"' in str(again["time"])
    assert [again[name].value() for name in ("parameter_region", "only", "date")] == ["south", [ODD], date(2026, 3, 31)]


def test_the_form_shows_the_value_of_a_default_and_launches_nothing(world):
    before = world.workspace.runs.count()
    assert "gives 2024-02-29 for this date" in text_of(post(world, refresh="defaults", date="2024-02-29"))
    assert world.workspace.runs.count() == before


def test_the_form_says_what_would_run_and_can_switch_reuse_off(world):
    first = world.space.wait(launched(post(world, force="on")))
    assert not any(entry["reused"] for entry in first["activities"])
    forecast = text_of(post(world, "operator", refresh="forecast"))
    assert f"1 of 3. The others would be reused. {ODD} It changes its target without emptying it first." in forecast
    assert "3 of 3" in text_of(post(world, refresh="forecast", force="on"))
    assert f"differ from run {first['id']}" in text_of(post(world, refresh="forecast", parameter_rate="3"))
    assert "Complete the form" in text_of(post(world, refresh="forecast", date="x"))
    run = world.space.wait(launched(post(world))).run
    page = world.get("viewer", "run_detail", run, step=run.steps.get(code="aside").pk)
    assert f"reused from run {first['id']}" in text_of(page)
    assert f'<a href="{url("run_detail", first.run)}">run {first["id"]}</a>' in page.text


def test_bad_values_appear_beside_their_fields(world):
    response = post(world, parameter_rate="two", parameter_region="west", only=["gone"], date="x")
    assert response.status_code == 422
    assert set(response.context["form"].errors) == {"parameter_rate", "parameter_region", "only", "date"}
    assert 'value="two"' in response.text
    assert "year from 2 to 9998" in text_of(post(world, date="9999-12-31"))


def test_debugging_requires_an_editor_and_can_stop_early(world):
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


def test_production_is_unmistakable_and_runs_what_is_published(make_space):
    world = World(make_space({"mode": "dev_prod"}).define({}))
    address = url("run_launch", world.space.dtp()) + "?env=prod"
    assert "Publish it first" in world.client("operator").get(address).text
    publish(world.admin, world.space.dtp())
    assert "Run in production" in world.client("operator").get(address).text
    assert "Run in production" not in world.get("operator", "run_launch", world.space.dtp()).text
    run = launched(post(world, query="?env=prod"))
    assert (run.environment, run.version) == ("prod", 1)
    assert "Production" in world.get("viewer", "run_detail", run).text
    assert list(world.get("viewer", "run_list", world.workspace.code, env="prod").context["page"]) == [run]
    assert not world.get("viewer", "run_list", world.workspace.code).context["page"]


def test_a_missing_permission_offers_a_request(world):
    name = unique("rate")
    world.space.update({"globals": [{"name": name, "value": "7", "controlled": True}]})
    world.space.define({"operations": [{"sql": f"select ${{{name}}}"}]}, dtp="locked")
    response = post(world, dtp="locked")
    assert response.status_code == 422
    assert f"?workspace={world.workspace.code}&amp;variable={name}" in response.text
    assert not world.space.dtp("locked").runs.exists()
