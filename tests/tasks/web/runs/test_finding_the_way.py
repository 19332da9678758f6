"""The pages and the command show what ran, in order, and lead to what must be done next."""

from django.urls import reverse

from tasks.production.publishing import publish
from tasks.runs.resuming import resume
from tests.cast import Cast
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import User

DATASETS = {"datasets": [{"code": code, "columns": {"n": "integer"}} for code in ("first", "second")]}
FILL = {"code": "fill", "target": "first", "empty": True, "operations": [{"insert": "select 1 as n"}]}
COPY = {"code": "copy", "level": 2, "target": "second", "empty": True, "operations": [{"insert": "table first"}]}


def test_a_rerun_that_is_refused_at_its_start_keeps_the_attempt_and_links_to_the_writer(make_space):
    space = make_space(DATASETS).define(FILL, COPY).define(FILL, dtp="other")
    run = space.run().run
    with taking_turn(space.workspace, "a load", Resources.of(writes=[Resource(space.code, "first")])):
        space.launch("other")
        resume(User.system(), run, rerun_from=[run.steps.get(code="copy")])
    assert "Rerun from fill, which writes it" in space.wait(run)["error"]
    operator, fill = Cast(space.workspace).client("operator"), run.steps.get(code="fill")
    page = operator.get(reverse("run_detail", args=[run.pk]))
    assert [(row.label, row.note) for row in page.context["timeline"].rows] == [("fill", ""), ("copy", "to be rerun")]
    assert reverse("run_rerun", args=[fill.pk]) in page.text
    operator.post(reverse("run_rerun", args=[fill.pk]), {"code": "frozen"})
    assert space.wait(run).states == {"fill": "succeeded", "copy": "succeeded"}


def test_a_production_run_shows_its_parameters_and_the_code_that_ran(make_space):
    space = make_space({"mode": "dev_prod"}).define(
        {"operations": [{"sql": "select 1 / 0"}]}, parameters={"period": {}}
    )
    publish(User.system(), space.dtp())
    run = space.fail(environment="prod", parameters={"period": "2026-11"}).run
    viewer, step = Cast(space.workspace).client("viewer"), run.steps.get(code="A")
    assert "period=2026-11" in viewer.get(reverse("run_list", args=[space.code]), {"env": "prod"}).text
    page = viewer.get(reverse("run_detail", args=[run.pk]), {"step": step.pk}).text
    assert f'?step={step.pk}&amp;tab=code">Open the code that ran' in page
    assert reverse("activity_detail", args=[space.dtp().activities.get().pk]) not in page


def test_the_passes_of_a_loop_are_reported_before_later_levels(make_space):
    space = make_space(DATASETS).define(
        {"loop": "twice"}, {"code": "B", "level": 2}, loops=[{"code": "twice", "count": "2"}]
    )
    assert [(entry["code"], entry["pass"]) for entry in space.run()["activities"]] == [("A", 1), ("A", 2), ("B", None)]
