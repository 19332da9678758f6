"""The short form of the fault test: each kind once. long_form.py draws hundreds."""

import os
import pty
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from tests.faults import gates, kinds
from tests.faults.site import frozen, program
from tests.faults.trial import LEASE_SECONDS, started_trial
from tests.installation import wait_for


@pytest.fixture(scope="module")
def trial():
    with started_trial(seed=1) as trial:
        yield trial


def test_the_check_sees_a_process_that_lost_its_parent(trial):
    leave = ["/bin/sh", "-c", "sleep 60 &"]
    subprocess.run(leave, preexec_fn=trial.site.mark, env={}, start_new_session=True, check=True)
    (orphan,) = trial.stray_processes()
    kinds.end(orphan)


def test_every_run_ends_with_exact_rows_whatever_fails(trial):
    for fault in trial.random.sample(list(kinds.WEIGHTS), len(kinds.WEIGHTS)):
        print(fault.__name__)
        trial.inject(fault)
    trial.check()


def test_a_command_in_a_terminal_outlasts_a_restart_of_postgres(trial):
    trial.workloads[0].days["terminal"] = ["2026-01-01"]
    screen, terminal = pty.openpty()
    with gates.closed(trial, gates.RECORDING) as keeper:
        command = trial.site.spawn(
            "run", "one", "dated", "--param", "tag=terminal", "--date", "2026-01-01", stdout=terminal, stderr=terminal
        )
        os.close(terminal)
        shown, deadline = b"", time.monotonic() + 60
        while b"begin" not in shown:
            assert time.monotonic() < deadline, shown[-2000:]
            shown += os.read(screen, 4096)
        kinds.restart_postgres(trial)
        keeper.close()
    with suppress(OSError):
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert command.wait(60) == 0, shown[-2000:]
    assert b": succeeded." in shown


@contextmanager
def scheduler_without(trial, safeguard):
    site = trial.site
    with frozen(kinds.part(trial, "scheduler")):
        mutant = subprocess.Popen(program("mutant", safeguard), env=site.environment)
        try:
            wait_for(lambda: site.has_leases(mutant))
            yield
        finally:
            mutant.kill()
            mutant.wait()


def test_the_trial_fails_without_the_lease(trial):
    with scheduler_without(trial, "lease"):
        trial.inject(kinds.kill_worker_process_after_commit)
        with pytest.raises(AssertionError, match="every run to end"):
            trial.check(patience=2 * LEASE_SECONDS)
        assert trial.site.sql(
            "select from tasks_step, tasks_lease l where l.id = lease_id and state = 'running' and expires_at < now()"
        )
    trial.check()


def test_the_trial_fails_without_the_receipt(trial):
    with scheduler_without(trial, "receipt"):
        trial.wait_for(trial.site.running, "an activity to run")
        # Some activities, such as one that loads only new files, give the same rows when they are repeated.
        with kinds.between_commit_and_record(trial, "dtp in ('dated', 'inner')") as (_, _, child):
            kinds.end(child)
        # It must find a wrong result, and not merely run out of patience.
        with pytest.raises(AssertionError, match=r"\A(?!waited)"):
            trial.check()
