"""A run gives the result of running its activities one at a time in list order."""

import os

import pytest
from django.db import transaction

from tasks.models import Run, RunPlan
from tasks.runs.context import RunContext
from tasks.runs.plan_cache import Planned
from tests.tasks.execution.random_dtps import PARTS, draw, file_of, rows_in_list_order
from workspaces.locking.resources import Resources

SEEDS = range(int(os.environ.get("SEEDS", 25)))


def rows_of(space):
    return {
        (code, typology): space.column(
            f"select n from {code} " + (f"where typology = '{typology}' " * bool(typology)) + "order by 1"
        )
        for code, typology in PARTS
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_workers_give_the_rows_of_list_order(make_space, seed):
    dtps = draw(seed)
    space = make_space(file_of(dtps))
    space.run()
    assert rows_of(space) == rows_in_list_order(dtps)


def test_the_property_fails_without_conflict_detection(make_space, monkeypatch):
    def differs(seed):
        dtps = draw(seed)
        space = make_space(file_of(dtps))
        # The workers find a plan waiting for them, made by this process with its detection switched off.
        with transaction.atomic(), monkeypatch.context() as patch:
            run = Run.objects.get(pk=space.launch().pk)
            patch.setattr(Resources, "conflicting_labels", lambda self: set())
            RunPlan.objects.create(run=run, document=Planned(RunContext(run).make_plan()).document)
        return space.wait(run)["state"] == "succeeded" and rows_of(space) != rows_in_list_order(dtps)

    assert any(map(differs, SEEDS))
