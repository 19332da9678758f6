"""Missed slots are planned only when they can start, and can be cancelled in one step."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tasks.models import Run, RunPlan
from tasks.production.backlog import backlog_of, cancel_backlog
from tests.cast import Cast, assert_accessible
from tests.installation import wait_for
from tests.tasks.production.clock import at, scheduled, schedules_of, tick
from tests.tasks.production.conftest import logged, note
from workspaces.errors import Forbidden
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Turn, User

HOUR = {"hour": {"value": "$[HH]"}}


def holding(space, dataset):
    return taking_turn(space.workspace, "a load", Resources.of(writes=[Resource(space.code, dataset)]))


def test_a_backlog_is_planned_as_it_starts_and_blocks_only_its_own_datasets(space):
    scheduled(space, "0 * * * *", note("${hour}", parameters=HOUR))
    with holding(space, "log"):
        runs = tick(space, "2046-03-01T12:00")
        wait_for(lambda: not Turn.objects.filter(workspace=space.workspace, is_reservation=True).exists())
        runs += tick(space, "2046-03-01T23:00")
        with holding(space, "broken"):
            assert RunPlan.objects.filter(run__in=runs).count() == 1
    assert space.wait(runs[-1])["state"] == "succeeded"
    assert logged(space) == [f"{hour:02}" for hour in range(1, 24)]


def test_slots_whose_values_name_a_table_are_each_planned(space):
    query = {"operations": [{"sql": "select from ${name}"}], "parameters": {"name": {"value": "log"}}}
    scheduled(space, "0 * * * *", query)
    with holding(space, "log"):
        runs = tick(space, "2046-03-01T05:00")
        wait_for(lambda: RunPlan.objects.filter(run__in=runs).count() == len(runs))
    assert {space.wait(run)["state"] for run in runs} == {"succeeded"}


def test_slots_that_cannot_be_planned_all_fail(space):
    reader = {"code": "A", "operations": [{"sql": "select from log"}]}
    scheduled(space, "0 * * * *", reader, note(code="B"))
    with holding(space, "broken"):
        assert {space.wait(run)["state"] for run in tick(space, "2046-03-01T04:00")} == {"failed"}


def test_skipping_keeps_only_the_latest_slot_even_if_it_has_no_run_yet(space):
    scheduled(space, "0 * * * *", note("${hour}", parameters=HOUR))
    with holding(space, "log"):
        tick(space, "2046-03-01T05:00")
        assert cancel_backlog(User.system(), space.dtp(), keep_latest=True, now=at("2046-03-01T09:30")) == 5
        (latest,) = tick(space, "2046-03-01T09:30")
    space.wait(latest)
    assert logged(space) == ["09"]
    assert schedules_of(space).get().next_at == at("2046-03-01T10:00")


def test_the_page_and_the_command_cancel_a_backlog(space, installation, page):
    scheduled(space, "* * * * *", note())
    cast = Cast(space.workspace)
    with holding(space, "log"):
        runs = tick(space, "2046-03-01T02:30")
        with pytest.raises(Forbidden):
            cancel_backlog(cast.viewer, space.dtp())
        cast.sign_in(page, "operator").goto(reverse("schedule_edit", args=[space.dtp().pk]))
        expect(page.get_by_text("150 scheduled runs are queued")).to_be_visible()
        page.get_by_role("button", name="Skip the backlog").click()
        expect(page.get_by_label("All but the latest slot")).to_be_checked()
        assert_accessible(page)
        page.get_by_role("button", name="Skip the runs").click()
        expect(page.get_by_text("Cancelled 149 runs.")).to_be_visible()
        wait_for(lambda: list(backlog_of(space.dtp())) == runs[-1:])
        assert "Cancelled 1 run." in installation.cli("backlog", space.code, "main", "--cancel").stdout
    assert set(space.workspace.runs.values_list("state", flat=True)) == {Run.State.CANCELLED}
    assert not Turn.objects.filter(workspace=space.workspace).exists()
