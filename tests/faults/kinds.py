"""The faults. Each is injected from outside, into the trial's own processes, database or Redis."""

import signal
import time
from contextlib import contextmanager, suppress

import psutil
import redis

from tests.faults.site import family, frozen, is_alive
from tests.installation import wait_for

CLAIMING, RECORDING, ENDING = 1, 2, 3
AT_GATE = """
    select waiting.pid, marker.objid::int from pg_locks waiting join pg_locks marker using (pid, locktype)
    where locktype = 'advisory' and waiting.classid = 99 and not waiting.granted and marker.classid = 98
"""
HOLDER = """
    select step.id, token, pid from tasks_step step join tasks_lease lease on lease.id = lease_id
    where state = 'running' and expires_at > now() and {}
"""


def busy_slot(trial):
    """The step, its token and the process that works on it."""

    def pick():
        steps = trial.site.running()
        with suppress(psutil.NoSuchProcess, IndexError):
            step, token, _, pid = trial.random.choice(steps)
            return step, token, psutil.Process(pid)

    return trial.wait_for(pick, "a busy slot")


def part(trial, name):
    return wait_for(lambda: list(filter(is_alive, family(trial.site.pid(name))[:1])), what=name)[0]


def end(process, by=signal.SIGKILL):
    with suppress(psutil.NoSuchProcess):
        process.send_signal(by)
    wait_for(lambda: not is_alive(process))


@contextmanager
def closed(trial, gate):
    trial.site.sql("select")
    with trial.site.connect(user="postgres") as keeper:
        keeper.execute("select pg_advisory_lock(99, %s)", [gate])
        yield keeper


def held(trial, condition):
    """The backend that waits at the gate, with its step, token and slot."""

    def find():
        for backend, row in trial.site.sql(AT_GATE):
            for step, token, pid in trial.site.sql(HOLDER.format(condition), [row]):
                for slot in filter(is_alive, family(pid)[:1]):
                    return backend, step, token, slot
            # The scheduler, or a slot that an earlier fault has ended, would block the way.
            trial.site.sql("select pg_terminate_backend(%s)", [backend])
        return None

    return trial.wait_for(find, "a slot at the gate")


@contextmanager
def between_commit_and_record(trial):
    with closed(trial, RECORDING):
        backend, step, token, slot = held(trial, "step.id = %s")
        assert trial.site.rows("select from tierflow.receipts where token = %s and content is not null", [token])
        yield step, token, slot
        # The statement has reached the server, which would finish it for a client that is gone.
        trial.site.sql("select pg_terminate_backend(%s, 10000)", [backend])


def wait_until_taken_over(trial, step, token):
    still_held = "select from tasks_step where id = %s and token = %s and state = 'running'"
    trial.wait_for(lambda: not trial.site.sql(still_held, [step, token]), "the step to be taken away")
    time.sleep(trial.random.uniform(0, 0.5))


def kill_worker(trial):
    end(busy_slot(trial)[-1].parent())


def kill_slot(trial):
    end(busy_slot(trial)[-1])


def kill_scheduler(trial):
    end(part(trial, "scheduler"))


def kill_web(trial):
    end(part(trial, "web"))


def kill_slot_after_commit(trial):
    with between_commit_and_record(trial) as (_, _, slot):
        end(slot)


def kill_worker_after_commit(trial):
    with between_commit_and_record(trial) as (_, _, slot):
        end(slot.parent())


def freeze_worker(trial):
    step, token, slot = busy_slot(trial)
    with frozen(*family(slot.ppid())):
        wait_until_taken_over(trial, step, token)


def freeze_slot_after_claim(trial):
    """It wakes up with all of its activity still to do, and must not commit it a second time."""
    slots = [
        pid for (pid,) in trial.site.sql("select pid from tasks_lease where role <> 'scheduler' and expires_at > now()")
    ]
    with closed(trial, CLAIMING) as keeper:
        _, step = trial.wait_for(lambda: trial.site.sql(AT_GATE), "a claim")[0]
        # Whose claim it is shows only once it has committed.
        with frozen(*(process for pid in slots for process in family(pid)[:1])):
            keeper.close()
            wait_for(lambda: not trial.site.sql(AT_GATE))
            token = trial.site.value("select token from tasks_step where id = %s", [step])
            wait_until_taken_over(trial, step, token)


def freeze_slot_with_queue_lock(trial):
    with closed(trial, ENDING) as keeper:
        _, step, token, slot = held(trial, "run_id = %s")
        with frozen(slot):
            keeper.close()
            wait_until_taken_over(trial, step, token)


def freeze_scheduler(trial):
    with frozen(part(trial, "scheduler")):
        time.sleep(trial.random.uniform(0.2, 2))


def restart_postgres(trial):
    end(part(trial, "postgres"), signal.SIGQUIT)


def restart_postgres_after_commit(trial):
    with between_commit_and_record(trial):
        restart_postgres(trial)


def kill_start(trial):
    end(psutil.Process(trial.site.process.pid))
    trial.site.start()


def reachable_redis(trial):
    def ping():
        with suppress(redis.ConnectionError):
            return (client := trial.site.redis()).ping() and client

    return wait_for(ping, what="Redis")


def flush_redis(trial):
    with reachable_redis(trial) as client:
        client.flushall()


def stop_redis(trial):
    with frozen(part(trial, "redis")):
        time.sleep(trial.random.choice([0.5, 1, 6]))


def restart_redis(trial):
    end(part(trial, "redis"))


@contextmanager
def intercepted(trial):
    """A few messages, taken before a worker could."""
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


# How often the long form draws each kind. Those that take many seconds are drawn less.
WEIGHTS = {
    **dict.fromkeys(
        [kill_slot, kill_slot_after_commit, drop_messages, repeat_messages, delay_messages, flush_redis], 6
    ),
    **dict.fromkeys([kill_worker, kill_scheduler, kill_web, freeze_worker, restart_redis, restart_postgres], 3),
    **dict.fromkeys([kill_worker_after_commit, restart_postgres_after_commit, freeze_slot_after_claim], 2),
    **dict.fromkeys([freeze_slot_with_queue_lock, freeze_scheduler, stop_redis, kill_start], 1),
}
