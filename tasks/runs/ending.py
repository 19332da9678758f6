"""The end of a run."""

import json

from django.dispatch import Signal

from tasks.definition.freezing import snapshots_by_code
from tasks.models import Run
from tasks.runs.dependencies import let_go, parked_behind
from workspaces.prepared import fetch
from workspaces.turns import changing_queue

run_failed = Signal()
"""Sent with `run`, inside the transaction that ends it, so exactly once."""


def end_run(run: Run, state: str, error: str = "") -> None:
    """Call it while changing the run, once none of its steps is running."""
    with changing_queue():
        [(chained,)] = fetch("select tierflow.end_run(%s, %s, %s, %s)", [run.pk, str(state), error, writers_of(run)])
        if state == Run.State.FAILED:
            run_failed.send(Run, run=run)
        elif state == Run.State.SUCCEEDED:
            let_go([*parked_behind(run), *Run.objects.filter(pk=chained)])


def writers_of(run: Run) -> str:
    writers = [
        {
            "dtp": dtp,
            "code": code,
            "target": each["target"],
            "typology": each.get("typology", ""),
            "publishes": "update_reporting" in each,
        }
        for dtp, snapshot in snapshots_by_code(run.snapshots).items()
        for code, each in snapshot.summary["activities"].items()
        if "target" in each
    ]
    return json.dumps([] if run.is_debug else writers)
