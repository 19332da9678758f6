"""Faults that affect messages."""

import time
from contextlib import contextmanager, suppress

import redis

from tests.installation import wait_for


def reachable_redis(trial):
    def ping():
        with suppress(redis.ConnectionError):
            return (client := trial.site.redis()).ping() and client

    return wait_for(ping, what="Redis")


def flush_redis(trial):
    with reachable_redis(trial) as client:
        client.flushall()


@contextmanager
def intercepted(trial):
    """Take a few messages from the queue before a worker can."""
    with reachable_redis(trial) as client:
        take = lambda: client.brpop(["default", "distributed"], 0.2)  # noqa: E731
        yield client, list(filter(None, [trial.wait_for(take, "a message"), take(), take()]))


def drop_messages(trial):
    with intercepted(trial):
        pass


def repeat_messages(trial):
    with intercepted(trial) as (client, messages):
        for queue, message in messages:
            client.lpush(queue, *[message] * trial.random.randint(2, 6))


def delay_messages(trial):
    with intercepted(trial) as (client, messages):
        time.sleep(trial.random.uniform(0.2, 1.5))
        for queue, message in reversed(messages):
            client.lpush(queue, message)
