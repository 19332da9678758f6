from contextlib import contextmanager
from datetime import date

import pytest
from django.utils import timezone

from tasks.alerts.subscriptions import set_subscribed
from tasks.definition.dtps import delete_dtp
from tasks.models import Run
from tasks.production.backfills import BackfillRequest, plan_backfill, start_backfill
from tasks.production.publishing import go_back, publish
from tasks.production.schedule_status import schedule_status
from tasks.production.schedules import set_paused
from tasks.production.triggers.changes import notice_changes
from tasks.production.triggers.starting import LOOP, PAUSED, start_pending
from tests.cast import Cast, unique
from tests.installation import wait_for
from tests.tasks.production.conftest import DATASETS, logged, note
from tests.tasks.production.test_schedules import in_threads
from tests.workspaces.history.ledger import load_rows
from workspaces.datasets.changes import changing
from workspaces.errors import Forbidden, Refusal
from workspaces.files.options import ReadOptions
from workspaces.models import Notification, User
from workspaces.sources.uploads import save_upload

ON_BROKEN = [{"dataset": "broken"}]


def load(space, environment="prod", dataset="broken"):
    load_rows(space.workspace, environment, dataset, f"day\n{unique('row')}\n")


def poll(dtp):
    """Do what the scheduler does for this DTP. The installation's own scheduler does the same meanwhile."""
    notice_changes(dtp.pk)
    wait_for(lambda: start_pending(dtp.pk, timezone.now()) or not dtp.events.filter(is_pending=True).exists())


def settled(space, code="main"):
    """Return the DTP's triggered runs, once all events so far have had theirs."""
    poll(dtp := space.dtp(code))
    return [space.wait(run).run for run in dtp.runs.filter(trigger=Run.Trigger.EVENT).order_by("pk")]


@contextmanager
def queueing(space):
    """Keep the runs that write the log in the queue."""
    with changing(space.workspace, "prod", ["log"], "a test"):
        yield


def writer(dataset, **activity):
    return {"target": dataset, "operations": [{"insert": "select 'x' as day"}], **activity}


def test_the_scheduler_starts_a_chain_and_reports_its_failure(space):
    load(space)
    space.define(note("first"), triggers=ON_BROKEN)
    space.define({"operations": [{"sql": "select 1 / 0"}]}, dtp="second", triggers=[{"dtp": "main"}])
    set_subscribed(viewer := Cast(space.workspace).viewer, space.dtp("second"), True)
    load(space)
    assert wait_for(Notification.objects.filter(user=viewer, text__contains="failed").first).text.startswith("The trig")
    [first], [second] = settled(space), settled(space, "second")
    assert (first.account, second.account, logged(space)) == (space.workspace, space.workspace, ["first"])
    assert "The dataset broken changed in a load by (system)" in first.events.get().text
    assert second.events.get().text == f"Run {first.pk} of main succeeded."


def test_events_join_a_queued_run_which_then_reads_the_newest_upload(space, tmp_path):
    def upload(value):
        (path := tmp_path / "v.csv").write_text(f"n,v\n1,{value}\n")
        save_upload(User.system(), space.workspace, "rates", path, "v.csv", ReadOptions())

    dtp = space.define(
        {"target": "log", "loadings": [{"file": "rates"}]}, triggers=[{"upload": "rates"}, *ON_BROKEN]
    ).dtp()

    def happen():
        for value in ("old", "new"):
            upload(value)
            load(space)
            in_threads(lambda: poll(dtp), lambda: poll(dtp))
            wait_for(dtp.runs.filter(plan__isnull=False).exists)

    with queueing(space):
        in_threads(happen)
    [run] = settled(space)
    assert (run.events.count(), logged(space)) == (4, ["new"])
    upload("later")
    assert len(settled(space)) == 2


def test_a_success_passes_on_its_date_and_parameters(space):
    region = {"region": {"default": "north"}}
    space.define({}, {"code": "B"}, dtp="collect", parameters=region | {"other": {"default": "1"}})
    space.define(note("${day} ${region}"), parameters=region, triggers=[{"dtp": "collect"}])

    def happen():
        for day in ("2026-03-01", "2026-03-02", "2026-03-01"):
            space.run("collect", date=day, parameters={"region": "south", "other": "2"})
        poll(space.dtp())

    with queueing(space):
        in_threads(happen)
    space.run("collect", only=["B"])
    space.run("collect", trigger=Run.Trigger.DEBUG)
    days = date(2026, 4, 1), date(2026, 4, 1)
    space.wait(start_backfill(User.system(), space.dtp("collect"), BackfillRequest(*days)).runs.get())
    assert [run.events.count() for run in settled(space)] == [2, 1]
    assert logged(space) == ["2026-03-01 south", "2026-03-02 south"]
    planned = plan_backfill(User.system(), space.dtp("collect"), BackfillRequest(*days, downstream=True))
    assert [run.dtp.code for run in planned] == ["collect", "main"]
    with pytest.raises(Refusal, match="main starts when collect succeeds"):
        delete_dtp(User.system(), space.dtp("collect"))


def test_only_changed_rows_of_the_chosen_typology_count(space):
    space.update({"datasets": [{"code": "plan", "columns": {"day": "text"}, "typologies": ["actual", "budget"]}]})
    space.define(writer("plan", typology="budget"), triggers=[{"dataset": "plan", "typology": "actual"}])
    space.define(writer("plan", typology="actual"), dtp="post")
    space.define({"target": "plan", "typology": "actual", "operations": [{"delete": "false"}]}, dtp="nothing")
    space.update({"datasets": [{"code": "plan", "columns": {"day": "text", "more": "text"}}]})
    space.run("nothing")
    space.run("post", trigger=Run.Trigger.DEBUG)
    assert settled(space) == []
    posted = space.run("post")
    settled(space)
    [run] = settled(space)
    assert f"in run {posted['id']} " in run.events.get().text


def test_events_of_a_pause_never_run(space):
    cast = Cast(space.define(note("ran"), triggers=ON_BROKEN).workspace)
    with pytest.raises(Forbidden):
        set_paused(cast.viewer, space.dtp(), True)
    set_paused(cast.operator, space.dtp(), True)
    space.define(note("ran"), triggers=[*ON_BROKEN, {"upload": "rates"}])
    load(space)
    set_paused(cast.operator, space.dtp(), False)
    assert (settled(space), space.dtp().events.get().dropped) == ([], PAUSED)
    load(space)
    assert len(settled(space)) == 1
    delete_dtp(User.system(), space.dtp())


def test_loops_and_unknown_subjects_are_refused(space):
    space.define(writer("broken"), dtp="inner").define(note(), dtp="a", triggers=ON_BROKEN)
    space.define({}, dtp="b", triggers=[{"dtp": "a"}])
    for body, words in {
        "{code: b, triggers: [{dtp: b}]}": "without end: b → b",
        "{code: a, triggers: [{dataset: $WS.log}]}": "without end: a → the dataset log → a",
        "{code: b, triggers: [{dtp: a}], activities: [{code: c, call: {dtp: inner}}]}": "b → the dataset broken → a",
        "{code: a, triggers: [{dataset: brokn}]}": "no dataset brokn. Did you mean broken",
        "{code: a, triggers: [{dataset: broken, typology: x}]}": "has no typologies",
        "{code: a, triggers: [{dtp: nobody}]}": "no DTP nobody",
        "{code: a, triggers: [{upload: x}, {upload: x}]}": "appears twice",
        "{code: a, triggers: [{upload: x, dtp: b}]}": "exactly one of dataset, upload, dtp, files",
    }.items():
        with pytest.raises(Refusal, match=f"(?s)[Ll]ine 3.*{words}"):
            space.update(f"dtps: [{body}]")
    space.define({}, dtp="inner").define({"call": {"dtp": "inner"}}, dtp="b", triggers=[{"dtp": "a"}])
    with pytest.raises(Refusal, match="without end"):
        space.define(writer("broken"), dtp="inner")


def test_a_loop_through_two_workspaces_is_broken_and_an_ended_share_starts_nothing(space, make_space):
    other, admin = make_space({"datasets": DATASETS}), Cast(space.workspace).admin
    for host, guest in ((space, other), (other, space)):
        host.update({"datasets": [{"code": "broken", "shared_with": [guest.code]}]})
        guest.define(writer("broken"), triggers=[{"dataset": f"{host.code}.broken"}])
    space.run()
    [run] = settled(other)
    assert run.events.get().text == f"The dataset {space.code}.broken changed."
    assert (settled(space), space.dtp().events.get().dropped) == ([], LOOP)
    assert Notification.objects.filter(user=admin, text__contains="loop of triggers").count() == 1
    space.update({"datasets": [{"code": "broken", "shared_with": []}]})
    load(space)
    assert settled(other) == [run]
    assert "no longer shared" in schedule_status(other.dtp()).triggers[0].problem


def test_in_dev_prod_only_published_triggers_and_productions_changes_count(shop):
    system = User.system()
    shop.define(note("ran"))
    plain, _ = publish(system, shop.dtp())
    shop.define(note("ran"), triggers=ON_BROKEN)
    assert schedule_status(shop.dtp()).state == "none"
    publish(system, shop.dtp())
    load(shop, "dev")
    assert settled(shop) == []
    load(shop)
    assert [(run.environment, run.version) for run in settled(shop)] == [("prod", 2)]
    publish(system, shop.define({}, dtp="follower", triggers=[{"dtp": "main"}]).dtp("follower"))
    shop.define({}, dtp="follower")
    with pytest.raises(Refusal, match="In production, follower starts when main succeeds"):
        delete_dtp(system, shop.dtp())
    shop.define(note("ran")).define(writer("broken"), dtp="back", triggers=[{"dtp": "main"}])
    with pytest.raises(Refusal, match="there would be a loop"):
        publish(system, shop.dtp("back"))
    with pytest.raises(Refusal, match="Publish back first"):
        publish(system, shop.define({}, dtp="last", triggers=[{"dtp": "back"}]).dtp("last"))
    go_back(system, plain)
    assert schedule_status(shop.dtp()).state == "none"


def test_setting_a_trigger_needs_permission_for_the_dtps_globals(space):
    space.update({"globals": [{"name": (name := unique("g")), "value": "1", "controlled": True}]})
    editor = Cast(space.define(note(f"${{{name}}}")).workspace).editor
    with pytest.raises(Forbidden, match=f"lacks permission to use {name}"):
        space.update({"dtps": [{"code": "main", "triggers": ON_BROKEN}]}, editor)
    space.update({"dtps": [{"code": "main", "triggers": ON_BROKEN}]})
    load(space)
    [run] = settled(space)
    assert "production account" in space.wait(run)["error"]
