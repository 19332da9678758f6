import io
from datetime import date, timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tasks.definition.dtps import delete_dtp
from tasks.models import Assignment, Backfill, LogChunk, LoopRow, RunPlan, Snapshot, Step
from tasks.production.backfills import BackfillRequest, cancel_backfill, start_backfill
from tasks.production.publishing import publish
from tasks.production.retention import remove_expired
from tests.tasks.production.conftest import note, producer, reader
from workspaces.loads.incoming_files import receive
from workspaces.models import Arrival, AuditEvent, StoredFile, User

LONG_AGO = "2020-03-01"
BROKEN = note(condition="'${day}' < '2020-03-02' or 1 / (select 0) = 1")


def age(space, days=100):
    for number, run in enumerate(space.workspace.runs.exclude(finished_at=None).order_by("pk")):
        space.workspace.runs.filter(pk=run.pk).update(finished_at=timezone.now() - timedelta(days, -number))


def left(space):
    remove_expired(timezone.now())
    return list(space.workspace.runs.order_by("pk"))


def with_everything(space):
    keep = {"name": "Keep", "query": "select 1 as v", "fields": [{"field": "v", "variable": "V"}]}
    operations = [{"set_variables": keep}, {"sql": "do $$ begin raise notice 'logged'; end $$"}]
    space.define({"loop": "each", "operations": operations}, loops=[{"code": "each", "for_each": "select 1 as i"}])
    run = space.run(date=LONG_AGO).run
    steps = list(run.steps.values_list("pk", flat=True))
    parts = [model.objects.filter(step__in=steps) for model in (LogChunk, LoopRow)]
    parts += [Assignment.objects.filter(holder__in=steps), Step.objects.filter(pk__in=steps)]
    parts.append(RunPlan.objects.filter(run=run.pk))
    assert all(part.exists() for part in parts)
    return run, parts


def test_a_reused_run_stays_as_long_as_its_reuser_and_is_not_reused_once_it_has_gone(space):
    space.define({"operations": [{"sql": "select 1"}]})
    first, second = (space.run(date=LONG_AGO, force=False).run for _ in range(2))
    age(space)
    assert left(space) == [first, second]
    latest = space.define(note()).run(date=LONG_AGO).run
    assert left(space) == [latest]
    assert space.define({"operations": [{"sql": "select 1"}]}).run(force=False).entry("A")["reused"] is None


def test_an_old_run_is_deleted_whole_and_the_audit_log_stays(space):
    run, parts = with_everything(space)
    latest = space.run(date=LONG_AGO).run
    age(space, 89)
    assert left(space) == [run, latest]
    age(space, 91)
    assert (left(space), any(part.exists() for part in parts)) == ([latest], False)
    assert AuditEvent.objects.filter(subject=f"run {run.pk} of main").exists()


def test_a_file_that_was_sent_but_not_loaded_is_deleted_after_a_day(space):
    arrival = receive(User.system(), space.workspace, "prod", io.BytesIO(b"n\n1\n"), "left.csv", 4, {})
    stored = StoredFile.objects.filter(workspace=space.workspace)
    for hours, is_kept in ((23, True), (25, False)):
        Arrival.objects.filter(pk=arrival.pk).update(created_at=timezone.now() - timedelta(hours=hours))
        remove_expired(timezone.now())
        assert stored.exists() == is_kept


def test_what_a_look_back_from_today_can_reach_stays(space):
    space.define(producer())
    within, _, latest = (space.run(date=str(timezone.now().date() - timedelta(days))).run for days in (16, 19, 1))
    age(space)
    assert left(space) == [within, latest]


def test_a_failed_run_stays_with_its_look_back_until_a_later_one_has_succeeded(space):
    space.define(producer(), dtp="up")
    _, needed = (space.run("up", date=day).run for day in ("2020-02-15", "2020-02-16"))
    latest = space.run("up", date="2021-01-01").run
    failed = space.define(BROKEN).fail(date="2020-03-02").run
    age(space)
    assert left(space) == [needed, latest, failed]
    later = space.run(date=LONG_AGO).run
    assert left(space) == [latest, later]


def test_a_dtps_latest_success_stays_with_the_runs_whose_outputs_it_used(space):
    space.define(producer(), dtp="up").define(reader("up/A"))
    _, source, latest = (space.run("up", date=f"{year}-12-31").run for year in (2018, 2019, 2020))
    yearly = space.run(date="2019-12-31").run
    age(space, 300)
    assert left(space) == [source, latest, yearly]


def test_the_runs_that_present_rows_and_stored_variables_come_from_stay(space):
    fields = [{"field": "v", "variable": "V", "scope": "workspace"}]
    storing = {"operations": [{"set_variables": {"name": "Keep", "query": "select 1 as v", "fields": fields}}]}
    activities = [note(), note(update_reporting=True), note(), storing, {}, {}]
    runs = [space.define(each).run(date=LONG_AGO).run for each in activities]
    age(space)
    assert left(space) == [*runs[1:4], runs[5]]


def test_a_stopped_backfill_stays_whole(space):
    wanted = BackfillRequest(date(2019, 12, 1), date(2020, 5, 1), "month")
    backfill = start_backfill(User.system(), space.define(BROKEN).dtp(), wanted)
    runs = list(backfill.runs.order_by("pk"))
    space.wait(runs[3])
    age(space)
    assert left(space) == runs
    cancel_backfill(User.system(), backfill)
    age(space)
    later = space.define(note()).run(date="2020-06-01").run
    assert (left(space), Backfill.objects.filter(pk=backfill.pk).exists()) == ([later], False)


def test_only_snapshots_that_nothing_refers_to_go_and_not_at_once(shop):
    version, _ = publish(User.system(), shop.define(note("published")).dtp())
    shop.define(note("old")).run(date=LONG_AGO)
    age(shop)
    recent = shop.define(note("recent")).run().run
    shop.define(note("saved"))
    snapshots = Snapshot.objects.filter(workspace=shop.workspace).values_list("pk", flat=True)
    assert (left(shop), snapshots.count()) == ([recent], 3)
    remove_expired(timezone.now() + timedelta(hours=1))
    assert set(snapshots) == {version.snapshots["main"], recent.snapshots["main"]}


def test_deleting_a_dtp_reads_none_of_its_steps(space):
    _, parts = with_everything(space)
    with CaptureQueriesContext(connection) as queries:
        delete_dtp(User.system(), space.dtp())
    assert not any(part.exists() for part in parts)
    assert not [query for query in queries if query["sql"].startswith('SELECT "tasks_step"')]
