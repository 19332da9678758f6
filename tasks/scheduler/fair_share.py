"""Sharing the worker processes among workspaces.

Messages are served in order of arrival, which is fair enough while a process is free. Once messages wait, the scheduler
adds some: for the reserve where a run needs planning or its workspace has nothing running, and ahead of the others
where a workspace has less than its share.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import redis

from tasks.models import Lease
from tasks.state import wakeups
from tasks.state.leases import live_leases
from tasks.state.reserve import NEEDS_A_PROCESS
from workspaces.utilities.prepared import fetch

READY_RUNS = f"""
    select distinct on (run_id) run_id, workspace_id, not ({NEEDS_A_PROCESS})
    from tasks_step as step join tasks_run as run on run.id = run_id
    where step.state = 'ready' and distributed = %s order by run_id, step.id
"""
RUNNING = f"""
    select workspace_id from tasks_step as step join tasks_run as run on run.id = run_id
    where step.state = 'running' and distributed = %s and ({NEEDS_A_PROCESS})
"""


class ReadyRun(NamedTuple):
    id: int
    workspace_id: int
    only_starts_or_ends: bool


def share_workers(broker: redis.Redis) -> None:
    for distributed, queue in wakeups.QUEUES.items():
        if not broker.llen(queue) or not (ready := [ReadyRun(*row) for row in fetch(READY_RUNS, [distributed])]):
            continue
        running = Counter(workspace for (workspace,) in fetch(RUNNING, [distributed]))
        roles = Counter(live_leases().values_list("role", flat=True))
        processes = roles[Lease.Role.DISTRIBUTED if distributed else Lease.Role.DEFAULT]
        if processes:
            send_new(broker, wakeups.AHEAD_QUEUES[distributed], list(below_their_share(ready, running, processes)))
        if roles[Lease.Role.RESERVE] and not distributed:
            send_new(broker, wakeups.RESERVE_QUEUE, list(for_the_reserve(ready, running)))


def below_their_share(ready: Sequence[ReadyRun], running: Mapping[int, int], processes: int) -> Iterator[int]:
    """Yield the oldest ready run of each workspace that uses fewer processes than its share, the neediest first."""
    oldest = {run.workspace_id: run.id for run in reversed(ready)}
    workspaces = len(oldest.keys() | running.keys())
    if workspaces > 1:
        for workspace in sorted(oldest, key=lambda each: (running.get(each, 0), oldest[each])):
            if running.get(workspace, 0) < processes / workspaces:
                yield oldest[workspace]


def for_the_reserve(ready: Sequence[ReadyRun], running: Mapping[int, int]) -> Iterator[int]:
    """Yield each workspace's oldest run that needs planning and, if it has nothing running, its oldest other run."""
    wanted = (run for run in reversed(ready) if run.only_starts_or_ends or run.workspace_id not in running)
    yield from sorted({(run.workspace_id, run.only_starts_or_ends): run.id for run in wanted}.values())


def send_new(broker: redis.Redis, queue: str, run_ids: list[int]) -> None:
    """Replace the queue's messages, as those of the last round may no longer be fair."""
    broker.delete(queue)
    for run_id in run_ids:
        wakeups.send("extra_work", queue, run_id)
