"""The end of a run."""

import json

from django.dispatch import Signal

from tasks.definition.freezing import snapshots_by_code
from tasks.execution.dispatch import ENDED_CHANNEL
from tasks.models import Run
from tasks.runs.dependencies import release_followers
from workspaces.prepared import fetch
from workspaces.turns import changing_queue

run_ended = Signal()
"""Sent with `run` and `state`, inside the transaction that ends it, so exactly once."""

END = f"""
    with run as (
        update tasks_run set state = %(state)s, finished_at = clock_timestamp(), is_held = false where id = %(run)s
    )
    update tasks_step set state = %(state)s, finished_at = clock_timestamp(), error = %(error)s
    where run_id = %(run)s and code = '' and parent_id is null
    returning pg_notify('{ENDED_CHANNEL}', run_id::text)
"""

# Only what succeeded since the root last started counts: a resumed run must not claim older changes anew.
NOTE_PARTS = """
    insert into workspaces_part as part
        (dataset_id, typology, changed_at, changed_by_run, published_at, published_by_run)
    select dataset.id, writer.typology, max(step.finished_at), %(run)s,
        max(step.finished_at) filter (where writer.publishes), max(%(run)s) filter (where writer.publishes)
    from json_to_recordset(%(writers)s) as writer(dtp text, code text, target text, typology text, publishes boolean)
    cross join lateral (
        select max(finished_at) as finished_at from tasks_step
        where run_id = %(run)s and code = writer.code and dtp = writer.dtp and kind = 'activity' and state = 'succeeded'
    ) as step
    cross join lateral (
        select id from workspaces_dataset
        where workspace_id = %(workspace)s and environment = %(environment)s and code = writer.target offset 0
    ) as dataset
    where step.finished_at >= (
        select started_at from tasks_step where run_id = %(run)s and code = '' and parent_id is null
    )
    group by 1, 2
    on conflict (dataset_id, typology) do update set changed_at = excluded.changed_at, changed_by_run = %(run)s,
        published_at = coalesce(excluded.published_at, part.published_at),
        published_by_run = coalesce(excluded.published_by_run, part.published_by_run)
    where excluded.changed_at > part.changed_at
"""


def end_run(run: Run, state: str, error: str = "") -> int | None:
    """Call it while changing the run, once none of its steps is running. Gives the run that is next in its chain."""
    fetch(END, {"run": run.pk, "state": str(state), "error": error})
    if not run.is_debug:
        note_parts(run)
    run_ended.send(Run, run=run, state=state)
    with changing_queue():
        fetch("delete from workspaces_turn where run_id = %s", [run.pk])
        return release_followers(run) if state == Run.State.SUCCEEDED else None


def note_parts(run: Run) -> None:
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
    if writers:
        place = {"run": run.pk, "workspace": run.workspace_id, "environment": str(run.environment)}
        fetch(NOTE_PARTS, {"writers": json.dumps(writers), **place})
