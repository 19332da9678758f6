from contextlib import ExitStack
from datetime import date

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from tasks.models import Run
from tasks.production.backfill_resuming import resume_backfill
from tasks.production.backfills import (
    BackfillRequest,
    cancel_backfill,
    counts_of,
    plan_backfill,
    start_backfill,
    state_of,
)
from tasks.production.look_back import borrowed_outputs, source_of
from tasks.production.overdue import review_held_runs
from tasks.runs.report import waiting_for
from tasks.runs.resuming import resume
from tests.cast import Cast
from tests.tasks.production.conftest import NEVER, failing, logged, note, producer, reader
from workspaces.errors import Forbidden, NotFound, Refusal
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Turn, User
from workspaces.utilities.bulk_delete import delete_in_bulk


def request_for(first="2026-03-01", last="2026-03-03", **choices):
    return BackfillRequest(date.fromisoformat(first), date.fromisoformat(last), **choices)


def planned(space, *days, **choices):
    runs = plan_backfill(User.system(), space.dtp(), request_for(*days, **choices))
    return [f"{run.dtp} {run.business_date:%m-%d} {run.scheduled_at:%H:%M}" for run in runs]


def started(space, *days, **choices):
    backfill = start_backfill(User.system(), space.dtp(), request_for(*days, **choices))
    return backfill, list(backfill.runs.order_by("pk"))


def state(backfill):
    return state_of(counts_of([backfill])[backfill.pk])


def break_on(space, day):
    rows = {"target": "broken", "empty": True, "operations": [{"insert": f"select '{day}' as day"}]}
    space.define(rows, dtp="break").run("break")


def test_slots_days_and_month_ends(space):
    space.define(note(), schedule={"cron": "30 0,2 29,30 3 *"})
    assert planned(space, "2026-03-28", "2026-03-28") == ["main 03-28 00:30", "main 03-28 03:30"]
    assert planned(space, "2026-03-28", "2026-03-29", every="day") == ["main 03-28 00:00", "main 03-29 00:00"]
    assert planned(space, "2024-01-31", "2024-03-30", every="month") == ["main 01-31 00:00", "main 02-29 00:00"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (request_for("2026-03-02", "2026-03-01"), "reversed"),
        (request_for("1026-01-01", "9026-01-01"), "at most 10,000 runs"),
        (request_for("0001-01-01", "0001-01-02"), "year 1"),
        (request_for(every="month"), "No month's last day"),
        (request_for(every="slot"), "has no schedule"),
        (request_for(only=["B"]), "no activity B"),
        (request_for(parameters={"x": "1"}), "no parameter x"),
    ],
)
def test_refusals(space, bad, cause):
    with pytest.raises(Refusal, match=cause):
        start_backfill(User.system(), space.define(note()).dtp(), bad)
    assert not space.workspace.runs.exists()


def test_it_stops_at_a_failed_date_blocks_nothing_and_continues_when_that_is_resumed(space):
    break_on(space.define(note(**failing())), "2026-03-02")
    backfill, runs = started(space)
    assert space.wait(runs[1])["state"] == state(backfill) == "failed"
    assert waiting_for(runs[2]) == f"Waits for run {runs[1].pk} of main (failed) to succeed."
    break_on(space, "never")
    resume(User.system(), runs[1])
    assert space.wait(runs[2])["state"] == state(backfill) == "succeeded"
    assert logged(space) == ["2026-03-01", "2026-03-02", "2026-03-03"]


def test_resuming_with_current_code_fixes_the_later_dates_too(space):
    _, runs = started(space.define(note(condition="1 / 0 = 1")))
    space.wait(runs[0])
    space.define(note("fixed ${day}"))
    resume(User.system(), runs[0], current=True)
    assert space.wait(runs[2])["state"] == "succeeded"
    assert logged(space)[2] == "fixed 2026-03-03"


def test_a_year_is_made_and_cancelled_in_a_few_statements(space):
    cast = Cast(space.define(note(condition="pg_sleep(30) is not null")).workspace)
    with CaptureQueriesContext(connection) as queries:
        backfill, runs = started(space, "2025-01-01", "2025-12-31")
    assert (len(runs), len(queries) < 40) == (365, True)
    space.wait_until_running(runs[0], "A")
    with pytest.raises(Forbidden):
        cancel_backfill(cast.viewer, backfill)
    with CaptureQueriesContext(connection) as queries:
        cancel_backfill(cast.operator, backfill)
    assert len(queries) < 40
    assert space.wait(runs[0])["state"] == space.wait(runs[-1])["state"] == "cancelled"
    assert counts_of([backfill])[backfill.pk] == {"cancelled": 365}
    assert not Turn.objects.filter(workspace=space.workspace).exists()


def test_downstream_dtps_follow_date_by_date_with_the_parameters_that_they_declare(space):
    region = {"region": {"default": "north"}}
    space.define(producer(), parameters=region | {"other": {"default": ""}})
    space.define(reader("main/A"), dtp="z").define(note("${region}", after=["z/A"]), dtp="a", parameters=region)
    space.define(note("unrelated"), dtp="b")
    _, runs = started(space, "2026-03-01", "2026-03-02", downstream=True, parameters={"region": "south", "other": "x"})
    space.wait(runs[-1])
    assert logged(space) == ["2026-03-01 00", "south", "2026-03-02 00", "south"]


def test_downstream_slots_are_ordered_after_their_upstreams(space):
    space.define(producer(), schedule={"cron": f"0 6,12 {NEVER[4:]}"})
    space.define(reader("main/A"), dtp="down", schedule={"cron": f"0 1,6,9 {NEVER[4:]}"})
    assert planned(space, "2024-02-28", "2024-02-28", downstream=True) == [
        *("main 02-28 06:00", "down 02-28 01:00", "down 02-28 06:00", "down 02-28 09:00", "main 02-28 12:00")
    ]


def test_the_preview_names_the_run_or_default_that_each_date_then_gets(space):
    uses_region = {"condition": "'${region}' <> ''"}
    activities = producer(**uses_region), reader("A", code="B", **uses_region)
    space.define(*activities, parameters={"region": {"default": "north"}})
    earlier = space.run(date="2026-03-02", only=["A"]).run
    space.run(date="2026-03-03", only=["A"], parameters={"region": "south"})
    runs = plan_backfill(User.system(), space.dtp(), request_for(only=["B"]))
    [borrowed] = borrowed_outputs(runs[0])
    assert (borrowed.default, [source_of(run, borrowed) for run in runs]) == ("none", [None, earlier, earlier])
    space.wait(started(space, only=["B"])[1][-1])
    assert logged(space) == ["none 00", "2026-03-02 00", "2026-03-02 00"]
    assert borrowed_outputs(plan_backfill(User.system(), space.dtp(), request_for(only=["A", "B"]))[0]) == []


def test_the_command_says_how_to_continue(space, installation):
    break_on(space.define(note(**failing())), "2026-03-02")
    done = installation.cli("backfill", space.code, "main", "--from", "2026-03-01", "--to", "2026-03-03")
    failed = space.dtp().runs.get(state="failed")
    assert (done.returncode, done.stdout[:15]) == (1, "1/3  2026-03-01")
    assert f"stopped at 2026-03-02. `tierflow resume {failed.pk}`" in done.stderr


def test_a_date_that_was_skipped_while_locked_starts_after_all(space, installation):
    space.define(note())
    with installation.connect() as other, ExitStack() as turn:
        turn.enter_context(taking_turn(space.workspace, "a load", Resources.of(writes=[Resource(space.code)])))
        _, runs = started(space, "2026-03-01", "2026-03-02")
        with other.transaction():
            other.execute("select from tasks_run where id = %s for no key update", [runs[1].pk])
            turn.close()
            assert space.wait(runs[0])["state"] == "succeeded"
    review_held_runs(timezone.now())
    assert space.wait(runs[1])["state"] == "succeeded"


def test_a_deleted_run_is_not_brought_back_by_a_resume(space):
    run = space.define(note(condition="1 / 0 = 1")).fail().run
    with transaction.atomic():
        delete_in_bulk(Run.objects.filter(pk=run.pk))
    with pytest.raises(NotFound):
        resume(User.system(), run)


def test_a_cancelled_backfill_is_resumed_as_a_whole_from_its_page(space):
    backfill, runs = started(space.define(note(condition="1 / 0 = 1")))
    space.wait(runs[0])
    cancel_backfill(User.system(), backfill)
    space.define(note("fixed ${day}"))
    client, url = Cast(space.workspace).client("operator"), reverse("backfill_resume", args=[backfill.pk])
    assert url in client.get(reverse("backfill_detail", args=[backfill.pk])).text
    assert client.post(url, {"code": "current"}).status_code == 302
    assert space.wait(runs[2])["state"] == state(backfill) == "succeeded"
    assert logged(space) == [f"fixed 2026-03-0{day}" for day in "123"]
    with pytest.raises(Refusal, match="nothing to resume"):
        resume_backfill(User.system(), backfill)


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_date_that_succeeded_with_run_again_is_not_run_twice(space, is_cancelled):
    break_on(space.define(note(**failing())), "2026-03-02")
    backfill, runs = started(space)
    space.wait(runs[1])
    if is_cancelled:
        cancel_backfill(User.system(), backfill)
    break_on(space, "never")
    space.run(date="2026-03-02")
    resume_backfill(User.system(), backfill)
    assert space.wait(runs[2])["state"] == state(backfill) == "succeeded"
    assert logged(space) == ["2026-03-01", "2026-03-02", "2026-03-03"]
