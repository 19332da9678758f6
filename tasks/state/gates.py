"""The transitions of a gate that holds an activity's followers back until its files are delivered."""

from tasks.models import Step
from tasks.state.steps import Claim, held
from workspaces.utilities.prepared import fetch

# It counts as started, so that the failure of another activity does not drop it.
ADD = """
    with gate as (
        insert into tasks_step (run_id, parent_id, pass_number, position, kind, dtp, code, level, state, started_at)
        select run_id, parent_id, pass_number, position, 'gate', dtp, '', level, 'ready', clock_timestamp()
        from tasks_step where id = %s and tierflow.token_if_running(state, token) = %s
        returning parent_id
    )
    update tasks_step set open_children = open_children + 1 where id = (select parent_id from gate) returning id
"""
WAKE_DUE = """
    update tasks_step set state = 'ready'
    where id = any(array(select gate from tasks_filedelivery where due_at <= now())) and state = 'open' returning id
"""


def add_after(activity: Claim) -> int:
    """Add a ready gate at the place of an activity that is about to end. Call it inside `changing_run`."""
    return len(fetch(ADD, [activity.id, activity.token]))


def pause(gate: Claim) -> bool:
    """Take a running gate to open, until one of its deliveries is due. Return False if it was taken away."""
    return bool(held(gate).update(state=Step.State.OPEN, losses=0))


def wake_due() -> None:
    fetch(WAKE_DUE, [])
