"""The short form of the fault test: each kind once. long_form.py draws hundreds."""

import subprocess
from contextlib import contextmanager

import pytest

from tests.faults import kinds
from tests.faults.site import Site, frozen, program
from tests.faults.trial import Trial
from tests.installation import wait_for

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
