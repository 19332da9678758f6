"""The short form of the fault test: each kind once. long_form.py draws hundreds."""

import os
import pty
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest

from tests.faults import kinds
from tests.faults.site import Site, frozen, program
from tests.faults.trial import Trial
from tests.installation import wait_for
from workspaces.turns import QUEUE_LOCK

LEASE_SECONDS = 2


@pytest.fixture(scope="module")
def trial():
    with Site("--slots", "2", LEASE_SECONDS=LEASE_SECONDS, DISTRIBUTED=1) as site:
        yield Trial(site, seed=1)


def test_a_clean_run_has_the_expected_rows(trial):
    trial.launch("one")
    trial.check()


def test_every_run_ends_with_exact_rows_whatever_fails(trial):
    for fault in trial.random.sample(list(kinds.WEIGHTS), len(kinds.WEIGHTS)):
        print(fault.__name__)
        trial.inject(fault)
    trial.check()


def test_a_stalled_session_loses_the_lock_that_everybody_needs(trial):
    with suppress(psycopg.Error), trial.site.connect() as stalled:
        stalled.execute("begin")
        stalled.execute("select pg_advisory_xact_lock(%s, %s)", QUEUE_LOCK)
        trial.launch("one")
    assert trial.runs
    trial.check()


def test_an_attempt_that_the_sweep_has_ruled_out_is_made_again_and_does_not_fail(trial):
    """As when the scheduler dies between its empty receipt and the record, and the worker turns out to be alive."""
    rule_out = "insert into tierflow.receipts (token) values (%s) on conflict do nothing returning token"
    trial.wait_for(lambda: any(trial.site.rows(rule_out, [step[1]]) for step in trial.site.running()), "an attempt")
    trial.check()


def test_a_command_in_a_terminal_outlasts_a_restart_of_postgres(trial):
    screen, terminal = pty.openpty()
    with kinds.closed(trial, kinds.RECORDING) as keeper:
        command = trial.site.spawn("run", "one", "main", stdout=terminal, stderr=terminal)
        os.close(terminal)
        shown = b""
        while b"first" not in shown:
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
            wait_for(lambda: site.has_slots(mutant))
            yield
        finally:
            mutant.kill()
            mutant.wait()


def test_it_fails_without_the_lease(trial):
    with scheduler_without(trial, "lease"):
        trial.inject(kinds.kill_slot_after_commit)
        runs = dict(trial.runs)
        with pytest.raises(AssertionError, match="every run to end"):
            trial.check(patience=3 * LEASE_SECONDS)
        assert trial.site.sql(
            "select from tasks_step, tasks_lease l where l.id = lease_id and state = 'running' and expires_at < now()"
        )
    trial.runs = runs
    trial.check()


def test_it_fails_without_the_receipt(trial):
    with scheduler_without(trial, "receipt"):
        trial.inject(kinds.kill_slot_after_commit)
        with pytest.raises(AssertionError, match="other rows than a clean one"):
            trial.check()
