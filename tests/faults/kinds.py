"""The faults. Each is injected from outside, into the trial's own processes, database or Redis."""

import shutil
import signal
import time
from contextlib import contextmanager, suppress

import psutil

from tests.faults.gates import (
    AT_GATE,
    CLAIMING,
    COPYING,
    DELIVERED,
    ENDING,
    HANDING_OVER,
    NOTICING,
    PUBLISHING,
    RECORDING,
    SCHEDULING,
    STARTING,
    closed,
    held,
    quick_scheduler_held,
)
from tests.faults.messages import delay_messages, drop_messages, flush_redis, repeat_messages
from tests.faults.site import family, frozen, is_alive, is_duckdb
from tests.installation import wait_for


def busy_worker_process(trial):
    """Return the step, its token and the process that works on it."""

    def pick():
        steps = trial.site.running()
        with suppress(psutil.NoSuchProcess, IndexError):
            step, token, _, pid = trial.random.choice(steps)
            return step, token, psutil.Process(pid)

    return trial.wait_for(pick, "a busy worker process")


def part(trial, name):
    return wait_for(lambda: list(filter(is_alive, family(trial.site.pid(name))[:1])), what=name)[0]


def end(process, by=signal.SIGKILL):
    with suppress(psutil.NoSuchProcess):
        process.send_signal(by)
    wait_for(lambda: not is_alive(process))


@contextmanager
def between_commit_and_record(trial, condition="true"):
    with closed(trial, RECORDING):
        backend, step, token, child = held(trial, f"step.id = %s and {condition}")
        assert trial.site.rows("select from tierflow.receipts where token = %s and content is not null", [token])
        yield step, token, child
        # The statement has reached the server, which would finish it for a client that is gone.
        trial.site.sql("select pg_terminate_backend(%s, 10000)", [backend])


def wait_until_taken_over(trial, step, token):
    still_held = "select from tasks_step where id = %s and token = %s and state = 'running'"
    trial.wait_for(lambda: not trial.site.sql(still_held, [step, token]), "the step to be taken away")
    time.sleep(trial.random.uniform(0, 0.5))


def kill_worker(trial):
    end(busy_worker_process(trial)[-1].parent())


def kill_worker_process(trial):
    end(busy_worker_process(trial)[-1])


def kill_scheduler(trial):
    end(part(trial, "scheduler"))


def kill_web(trial):
    end(part(trial, "web"))


def kill_worker_process_after_commit(trial):
    with between_commit_and_record(trial) as (_, _, child):
        end(child)


def kill_worker_after_commit(trial):
    with between_commit_and_record(trial) as (_, _, child):
        end(child.parent())


def kill_delivery_at(trial, gate):
    with closed(trial, gate):
        backend, _, _, child = held(
            trial, "kind = 'gate' and run_id = (select run_id from tasks_runfile where id = %s)"
        )
        for workload in trial.workloads:
            workload.reports.look()
        end(child)
        trial.site.sql("select pg_terminate_backend(%s, 10000)", [backend])


def kill_worker_process_before_publishing_file(trial):
    kill_delivery_at(trial, PUBLISHING)


def kill_worker_process_after_publishing_file(trial):
    kill_delivery_at(trial, DELIVERED)


def kill_worker_process_building_sandbox(trial):
    trial.trap.touch()
    trial.wait_for(lambda: not trial.trap.exists(), "a script to start")


def busy_with_duckdb(trial):
    """Return a worker process whose activity runs on DuckDB, and its DuckDB processes."""
    busy = "select pid from tasks_lease where id in (select lease_id from tasks_step where code = %s and state = %s)"

    def pick():
        for (pid,) in trial.site.sql(busy, ["duck", "running"]):
            if found := list(filter(is_duckdb, processes := family(pid))):
                return processes[0], found
        return None

    return trial.wait_for(pick, "an activity on DuckDB")


def kill_duckdb(trial):
    for process in busy_with_duckdb(trial)[1]:
        end(process)


def kill_worker_process_on_duckdb(trial):
    end(busy_with_duckdb(trial)[0])


def delete_columnar_copies(trial):
    busy_with_duckdb(trial)
    shutil.rmtree(trial.site.home / "columnar", ignore_errors=True)


def kill_worker_process_between_dates(trial):
    with closed(trial, HANDING_OVER):
        end(held(trial, "run_id = %s")[-1])


def kill_worker_process_while_copying(trial):
    with closed(trial, COPYING):
        end(held(trial, "run_id = %s")[-1])


def kill_scheduler_amid_slots(trial):
    """The scheduler has created the runs of some slots, and has not committed."""
    with closed(trial, SCHEDULING):
        end(quick_scheduler_held(trial)[-1])


def kill_scheduler_amid_events(trial):
    """The scheduler has stored an event and moved its trigger on, and has not committed."""
    with closed(trial, NOTICING):
        end(quick_scheduler_held(trial)[-1])


def kill_scheduler_amid_triggered_runs(trial):
    """The scheduler has given an event its run, and has not committed."""
    with closed(trial, STARTING):
        end(quick_scheduler_held(trial)[-1])


def rule_out_attempt(trial):
    """Simulate a scheduler that dies after writing an empty receipt, while the worker is still alive."""
    rule_out = "insert into tierflow.receipts (token) values (%s) on conflict do nothing returning token"
    trial.wait_for(lambda: any(trial.site.rows(rule_out, [step[1]]) for step in trial.site.running()), "an attempt")


def freeze_worker(trial):
    step, token, child = busy_worker_process(trial)
    with frozen(*family(child.ppid())):
        wait_until_taken_over(trial, step, token)


def freeze_worker_process_after_claim(trial):
    """The worker wakes up with its whole activity still to do, and must not commit it a second time."""
    pids = [
        pid for (pid,) in trial.site.sql("select pid from tasks_lease where role <> 'scheduler' and expires_at > now()")
    ]
    with closed(trial, CLAIMING) as keeper:
        _, step = trial.wait_for(lambda: trial.site.sql(AT_GATE), "a claim")[0]
        # The owner of the claim is visible only after the commit.
        with frozen(*(process for pid in pids for process in family(pid)[:1])):
            keeper.close()
            wait_for(lambda: not trial.site.sql(AT_GATE))
            token = trial.site.value("select token from tasks_step where id = %s", [step])
            wait_until_taken_over(trial, step, token)


def freeze_worker_process_with_queue_lock(trial):
    with closed(trial, ENDING) as keeper:
        _, step, token, child = held(trial, "run_id = %s")
        with frozen(child):
            keeper.close()
            wait_until_taken_over(trial, step, token)


def freeze_worker_process_while_copying(trial):
    with closed(trial, COPYING) as keeper:
        _, step, _, child = held(trial, "run_id = %s")
        with frozen(child):
            keeper.close()
            has_begun = "select from tasks_step where parent_id = %s"
            trial.wait_for(lambda: trial.site.sql(has_begun, [step]), "another worker process to make the copies")


def freeze_scheduler_amid_slots(trial):
    """The scheduler holds the schedulers' lock and the queue's, until the other scheduler ends its connection."""
    freeze_scheduler_at(trial, SCHEDULING)


def freeze_scheduler_amid_events(trial):
    """The scheduler holds a trigger, which the other scheduler skips until that connection times out."""
    freeze_scheduler_at(trial, NOTICING)


def freeze_scheduler_at(trial, gate):
    with closed(trial, gate) as keeper:
        backend, scheduler = quick_scheduler_held(trial)
        with frozen(scheduler):
            keeper.close()
            # It may commit before the signal has stopped all its threads. Otherwise its connection must be ended.
            is_open = "select from pg_stat_activity where pid = %s and xact_start is not null"
            trial.wait_for(lambda: not trial.site.sql(is_open, [backend]), "its transaction to end")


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


def stop_redis(trial):
    with frozen(part(trial, "redis")):
        time.sleep(trial.random.choice([0.5, 1, 6]))


def restart_redis(trial):
    end(part(trial, "redis"))


# How often the long form draws each kind. Those that take many seconds are drawn less.
WEIGHTS = {
    **dict.fromkeys(
        [
            kill_worker_process,
            kill_worker_process_after_commit,
            drop_messages,
            repeat_messages,
            delay_messages,
            flush_redis,
        ],
        6,
    ),
    **dict.fromkeys([kill_worker, kill_scheduler, kill_web, freeze_worker, restart_redis, restart_postgres], 3),
    **dict.fromkeys([kill_worker_after_commit, restart_postgres_after_commit, freeze_worker_process_after_claim], 2),
    **dict.fromkeys(
        [kill_worker_process_building_sandbox, kill_worker_process_between_dates, kill_worker_process_while_copying], 3
    ),
    **dict.fromkeys([kill_duckdb, kill_worker_process_on_duckdb, delete_columnar_copies], 2),
    **dict.fromkeys([kill_scheduler_amid_events, kill_scheduler_amid_triggered_runs], 3),
    **dict.fromkeys([kill_worker_process_before_publishing_file, kill_worker_process_after_publishing_file], 3),
    **dict.fromkeys([kill_scheduler_amid_slots, rule_out_attempt], 3),
    **dict.fromkeys(
        [freeze_worker_process_while_copying, freeze_scheduler_amid_slots, freeze_scheduler_amid_events], 1
    ),
    **dict.fromkeys([freeze_worker_process_with_queue_lock, freeze_scheduler, stop_redis, kill_start], 1),
}
