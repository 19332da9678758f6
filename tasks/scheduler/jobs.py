"""Sending background jobs to the jobs service."""

from collections.abc import Iterable
from contextlib import suppress

import redis

from tasks.state import wakeups
from workspaces import jobs


def send_jobs(references: Iterable[str]) -> None:
    for reference in references:
        if not wakeups.send(jobs.TASK, jobs.QUEUE, reference):
            return


def resend_lost_jobs(broker: redis.Redis) -> None:
    """Send the queued jobs again if Redis has no message left for any of them."""
    with suppress(redis.RedisError):
        if (references := jobs.queued()) and not broker.llen(jobs.QUEUE):
            send_jobs(references)
