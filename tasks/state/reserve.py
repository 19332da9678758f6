"""The reserve: a few worker processes that take only what must not wait behind other workspaces' activities."""

from django.db import transaction

from tasks.state.steps import Handover, Transition, applied, claim_next
from workspaces.utilities.prepared import fetch

PROCESSES = 4
"""For each worker. One of them is always left for planning."""
NEEDS_A_PROCESS = "step.kind <> 'root' or run.trigger = 'debug'"
"""SQL that is true for a step that can take long. The root of a debug run copies datasets."""
MAY_CLAIM = f"""
    with busy as (
        select workspace_id, lease_id from tasks_step as step join tasks_run as run on run.id = run_id
        where step.state = 'running' and not distributed and ({NEEDS_A_PROCESS})
    ), reserve as (select id from tasks_lease where role = 'reserve' and expires_at > now())
    select not ({NEEDS_A_PROCESS}) or (
        run.workspace_id not in (select workspace_id from busy)
        and (select count(*) from reserve where id not in (select lease_id from busy)) > 1
    )
    from tasks_step as step join tasks_run as run on run.id = run_id
    where run_id = %s and not distributed and step.state = 'ready' order by step.id limit 1
"""


def claim_in_reserve(run_id: int, lease_id: int, wanted: bool, after: Transition | None) -> Handover:
    """Act as `claim_next`, but take a step only if it is a run's root or its workspace has nothing running."""
    made_ready = after.apply() if after else 0
    with transaction.atomic():
        fetch("select pg_advisory_xact_lock(1, 2), pg_advisory_xact_lock(2, %s::int)", [run_id])
        is_allowed = wanted and fetch(MAY_CLAIM, [run_id]) == [(True,)]
        return claim_next(run_id, lease_id, False, is_allowed, applied(made_ready))
