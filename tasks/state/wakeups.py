"""Telling workers that a run has work. A message holds the run's id alone, so a repeated one does no harm."""

import json
import logging
from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import connection

from workspaces.locking.turns import WAKE_CHANNEL

logger = logging.getLogger(__name__)

QUEUES = {False: "default", True: "distributed"}
ENDED_CHANNEL = "tierflow_ended"


def notify(channel: str, run_id: int) -> None:
    """PostgreSQL delivers it when the transaction commits, and only then."""
    with connection.cursor() as cursor:
        cursor.execute("select pg_notify(%s, %s)", [channel, str(run_id)])


def wake(run_id: int) -> None:
    """The scheduler passes it on, so pages and commands need neither Celery nor Redis."""
    notify(WAKE_CHANNEL, run_id)


def send_work(run_id: int, distributed: bool, times: int = 1) -> bool:
    return all(send("work", QUEUES[distributed], run_id) for _ in range(times))


def runs_in(messages: Iterable[bytes | str]) -> Iterator[int]:
    """The runs that these messages, as Celery keeps them in Redis, call workers to."""
    for message in map(json.loads, messages):
        if message["headers"]["task"] == "work":
            (run_id,), *_ = json.loads(b64decode(message["body"]))
            yield run_id


def send(job: str, queue: str, *ids: Any) -> bool:
    """False while Redis is away. The sweep sends again what is still needed."""
    from celery import current_app
    from kombu.exceptions import OperationalError
    from redis import RedisError

    try:
        current_app.send_task(job, ids, queue=queue, retry=False, ignore_result=True)
    except (OperationalError, RedisError, OSError) as error:
        logger.warning("Redis took no message: %s", error)
        return False
    return True
