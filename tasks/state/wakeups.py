"""Telling workers that a run has work. A message contains only the run's id, so a duplicate is harmless."""

import json
import logging
from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import connection

from workspaces.locking.turns import WAKE_CHANNEL

logger = logging.getLogger(__name__)

QUEUES = {False: "default", True: "distributed"}
AHEAD_QUEUES = {distributed: f"ahead-{name}" for distributed, name in QUEUES.items()}
"""A worker serves its queues in the order of their names."""
RESERVE_QUEUE = "reserve"
ENDED_CHANNEL = "tierflow_ended"


def notify(channel: str, run_id: int) -> None:
    """Send a notification, which PostgreSQL delivers only when the transaction commits."""
    with connection.cursor() as cursor:
        cursor.execute("select pg_notify(%s, %s)", [channel, str(run_id)])


def wake(run_id: int) -> None:
    """Announce that a run has work. The scheduler forwards this, so pages and commands need no Celery or Redis."""
    notify(WAKE_CHANNEL, run_id)


def send_work(run_id: int, distributed: bool, times: int = 1) -> bool:
    return all(send("work", QUEUES[distributed], run_id) for _ in range(times))


def runs_in(messages: Iterable[bytes | str]) -> Iterator[int]:
    """Yield the run ids of the `work` messages among these, which are in Celery's format for Redis."""
    for message in map(json.loads, messages):
        if message["headers"]["task"] == "work":
            (run_id,), *_ = json.loads(b64decode(message["body"]))
            yield run_id


def send(job: str, queue: str, *ids: Any) -> bool:
    """Send a Celery task. Return False if Redis is unavailable; the sweep then resends what is still needed."""
    from celery import current_app
    from kombu.exceptions import OperationalError
    from redis import RedisError

    try:
        current_app.send_task(job, ids, queue=queue, retry=False, ignore_result=True)
    except (OperationalError, RedisError, OSError) as error:
        logger.warning("A message could not be sent to Redis: %s", error)
        return False
    return True
