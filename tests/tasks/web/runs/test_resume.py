from datetime import timedelta

from django.db.models import F

from tasks.models import Run
from tests.tasks.web.runs.world import step_of, text_of, url


def define(world, dtp, sql):
    second = {"code": "B", "level": 2, "operations": [{"sql": sql}]}
    return world.space.define({"operations": [{"sql": "select 1"}]}, second, dtp=dtp)


def test_resuming_as_it_ran_and_with_todays_code_keeps_the_attempts(world):
    run = define(world, "fixed", "select 1 / 0").fail("fixed").run
    define(world, "fixed", "select 1")
    for code, state in (("frozen", "failed"), ("current", "succeeded")):
        assert world.client("operator").post(url("run_resume", run), {"code": code}).status_code == 302
        assert world.space.wait(run)["state"] == state
    latest = text_of(world.get("viewer", "run_detail", run, step=step_of(run, "B").pk))
    assert all(text in latest for text in ("Attempt 1", "Attempt 2", "Attempt 3", "Before the resume"))
    assert "division by zero" not in latest
    first = text_of(world.get("editor", "run_detail", run, step=step_of(run, "B", superseded=True, attempt=1).pk))
    assert "division by zero" in first
    assert "Rerun from here" not in first


def test_todays_code_is_offered_once_the_failed_activity_is_edited(world):
    run = define(world, "offered", "select 1 / 0").fail("offered").run
    assert world.get("operator", "run_resume", run).context["form"]["code"].value() == "frozen"
    define(world, "offered", "select 1")
    dialog = world.get("operator", "run_resume", run)
    assert dialog.context["form"]["code"].value() == "current"
    assert "B has been changed since" in dialog.text


def test_rerun_from_here_runs_the_step_and_what_follows(world):
    run = define(world, "again", "select 1").run("again").run
    world.client("operator").post(url("run_rerun", step_of(run, "B")), {"code": "frozen"})
    assert [entry["attempt"] for entry in world.space.wait(run)["activities"]] == [1, 2]


def test_a_refusal_stays_in_the_dialog(world):
    response = world.client("operator").post(url("run_resume", world.space.run().run), {"code": "frozen"})
    assert response.status_code == 422
    assert "nothing to resume" in response.text


def test_no_duration_counts_the_pause_before_a_resume(world):
    def looping(sql):
        member = {"loop": "twice", "operations": [{"sql": sql}]}
        return world.space.define(member, dtp="paused", loops=[{"code": "twice", "count": 2}])

    run = looping("select 1 / (2 - ${loop_index})").fail("paused").run
    assert "A failed in pass 2 of the loop twice" in text_of(world.get("viewer", "run_detail", run))
    for rows in (Run.objects.filter(pk=run.pk), run.steps):
        rows.update(**{name: F(name) - timedelta(hours=5) for name in ("started_at", "finished_at")})
    looping("select 1")
    world.client("operator").post(url("run_resume", run), {"code": "current"})
    assert world.space.wait(run)["state"] == "succeeded"
    for page in (
        world.get("viewer", "run_detail", run, step=step_of(run, "twice").pk),
        world.get("viewer", "run_history", run.dtp),
        world.get("viewer", "run_list", world.workspace.code),
    ):
        assert "since the resume" in text_of(page)
        assert "5 h" not in text_of(page)


def test_a_failed_check_leads_to_the_operations(world):
    run = world.space.define({"operations": [{"check": {"query": "select 1"}}]}, dtp="checked").fail("checked").run
    assert "?section=operations" in world.get("editor", "run_detail", run).text
