from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from tasks.definition.trigger_loops import Member, loop_among
from tasks.models import Trigger
from tasks.production.schedule_status import schedule_status
from tasks.production.triggers.files import StoreWatcher
from tests.cast import Cast
from tests.installation import wait_for
from tests.landing import REMOTE
from tests.tasks.production.conftest import note
from tests.tasks.production.test_pages import url
from tests.tasks.production.test_schedules import in_threads
from tests.tasks.production.test_triggers import settled
from workspaces.errors import Refusal
from workspaces.models import Notification

PATHS = ["in/${entity}_*.csv", "in/us_${yyyy}*.csv"]


def watch(space, landing, paths=PATHS, dtp="main"):
    triggers = [{"files": {"connection": landing.name, "paths": paths}}]
    return space.define(note("ran"), dtp=dtp, parameters={"entity": {"default": "de"}}, triggers=triggers).dtp(dtp)


def look(dtp, later=timedelta()):
    """List the store as two more schedulers would, and return the files that each pattern has."""
    now = timezone.now() + later

    def scheduler():
        watcher = StoreWatcher(Trigger.objects.filter(dtp=dtp), timedelta())
        listed = dtp.triggers.filter(polled_at__gte=now)
        wait_for(lambda: watcher.poll(timezone.now() + later) or listed.exists())

    in_threads(scheduler, scheduler)
    return [pattern.files for pattern in schedule_status(dtp).triggers[0].patterns]


@pytest.mark.parametrize("scheme", ["file", *REMOTE])
def test_one_run_starts_each_time_that_all_patterns_have_a_new_file(space, make_landing, scheme, capsys):
    year = (timezone.localtime(timezone=timezone.get_fixed_timezone(60)) - timedelta(days=1)).year
    landing = make_landing(space.workspace, scheme, "quiet_seconds=0" * (scheme == "sftp"))
    dtp = watch(space, landing.put({"in/de_1.csv": "a", f"in/us_{year}.csv.part": "a", "in/us_1999.csv": "a"}))
    assert (look(dtp), settled(space)) == ([["in/de_1.csv"], []], [])
    text = Cast(space.workspace).client("viewer").get(url("schedule_edit", dtp)).text
    assert (text.count("Arrived</span>"), text.count("No new file</span>")) == (1, 1)
    call_command("schedule", space.code, "main")
    assert f"  in/de_*.csv: in/de_1.csv\n  in/us_{year}*.csv: missing" in capsys.readouterr().out

    landing.put({f"in/us_{year}.csv": "a"})
    assert look(dtp) == look(dtp) == [[], []]
    [run] = settled(space)
    assert run.events.get().text == f"Files arrived in {landing.name}: in/de_1.csv, in/us_{year}.csv."

    dtp = watch(space, landing.put({f"in/us_{year}.csv": "corrected"}), [*PATHS, "in/fr.csv"])
    assert look(dtp) == [[], [f"in/us_{year}.csv"], []]
    landing.put({"in/de_2.csv": "a", "in/fr.csv": "a"})
    assert (look(dtp), len(settled(space))) == ([[], [], []], 2)


def test_a_file_counts_only_when_it_and_its_neighbours_are_whole(space, make_landing):
    landing = make_landing(space.workspace).put({"a1.csv": "whole"})
    with (landing.folder / "a2.csv").open("w"):
        dtp = watch(space, landing, ["a*.csv"])
        assert (look(dtp), settled(space)) == ([["a1.csv"]], [])
    look(dtp)
    (landing.folder / "a1.csv").chmod(0o444)
    look(dtp)
    assert [run.events.get().text for run in settled(space)] == [f"Files arrived in {landing.name}: a1.csv, a2.csv."]


def test_a_renamed_store_repeats_nothing(space, make_landing):
    landing = make_landing(space.workspace).put({"a.csv": "a"})
    look(dtp := watch(space, landing, ["*.csv"]))
    settled(space)
    call_command("rename", space.code, "connection", landing.name, new := f"{landing.name}_2")
    (landing.folder / "b.csv").write_text("b")
    look(dtp)
    assert {run.events.get().text for run in settled(space)} == {
        f"Files arrived in {landing.name}: a.csv.",
        f"Files arrived in {new}: b.csv.",
    }


def test_a_store_that_fails_is_shown_and_reported_once_and_repeats_nothing(space, make_landing):
    landing, admin = make_landing(space.workspace).put({"a.csv": "a"}), Cast(space.workspace).admin
    look(dtp := watch(space, landing, ["*.csv"]))
    away = landing.folder.rename(landing.folder.with_name("away"))
    for minutes, told in ((0, 0), (6, 1), (7, 1)):
        look(dtp, timedelta(minutes=minutes))
        assert Notification.objects.filter(user=admin, text__contains="cannot look for files").count() == told
    assert "has no folder" in schedule_status(dtp).triggers[0].problem
    away.rename(landing.folder)
    look(dtp, timedelta(minutes=8))
    assert (schedule_status(dtp).triggers[0].problem, len(settled(space))) == ("", 1)
    landing.connection.workspaces.clear()
    look(dtp, timedelta(minutes=9))
    assert "no permission to use a connection" in schedule_status(dtp).triggers[0].problem


@pytest.mark.servers
@pytest.mark.parametrize("fault", ["refuse", "hang", "drop"])
def test_a_store_that_does_not_answer_delays_no_other(space, make_landing, fault):
    remote = make_landing(space.workspace, "sftp", "quiet_seconds=0&timeout=3").put({"a.csv": "a"})
    local = make_landing(space.workspace).put({"a.csv": "a"})
    with remote.server.relay.failing(fault, after=500):
        dtp, _ = watch(space, remote, ["*.csv"]), watch(space, local, ["*.csv"], "other")
        wait_for(space.dtp("other").runs.exists)
        assert "could not list" in wait_for(lambda: schedule_status(dtp).triggers[0].problem)
    look(dtp)
    assert len(settled(space)) == 1


def test_patterns_are_checked_when_they_are_saved(space, make_landing, make_space):
    landing = make_landing(space.workspace)
    for paths, words in {"../*.csv": "not a path within the store", "${secret}.csv": "cannot use \\${secret}"}.items():
        with pytest.raises(Refusal, match=words):
            watch(space, landing, [paths])
    with pytest.raises(Refusal, match="no permission to use a connection"):
        watch(make_space({"datasets": [{"code": "log", "columns": {"n": "integer", "v": "text"}}]}), landing)
    files = {"connection": landing.name, "path": "*.parquet"}
    space.update({"datasets": [{"code": "lake", "columns": {"n": "integer"}, "files": files}]})
    with pytest.raises(Refusal, match="lake is a file dataset"):
        space.define({}, triggers=[{"dataset": "lake"}])


@pytest.mark.parametrize(
    ("paths", "is_loop"),
    [
        (["**/*.xlsx"], True),
        (["out/${yyyy-MM}.xlsx"], True),
        (["*.xlsx"], False),
        (["out/*.xlsx", "in/*.csv"], False),
    ],
)
def test_exporting_all_the_files_that_start_a_dtp_is_a_loop(paths, is_loop):
    export = {"file": "out/${period}.xlsx", "connection": "landing"}
    member = Member.of([{"files": {"connection": "landing", "paths": paths}}], [{"operations": [{"export": export}]}])
    assert loop_among({"close": member}, "finance") == ["close", "close"] * is_loop


def test_a_loop_through_an_export_is_refused(space, make_landing):
    landing = make_landing(space.workspace)
    export = {"export": {"file": "out/a.csv", "query": "select 1", "connection": landing.name}}
    space.define({"operations": [export]}, dtp="report", triggers=[{"dataset": "log"}])
    with pytest.raises(Refusal, match="without end"):
        watch(space, landing, ["out/*.csv"])
