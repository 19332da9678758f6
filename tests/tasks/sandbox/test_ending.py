"""However a script ends, none of its processes is left."""

import os
import signal
from multiprocessing import get_context

import psutil
import pytest

from tasks.runs.cancelling import cancel
from tasks.runs.report import run_report
from tests.installation import wait_for
from tests.tasks.activities import on
from workspaces.models import User

TREE = "printf 'id\\n1\\n' | write; setsid sleep 91 & (trap '' TERM; sleep 92) & echo begun; sleep 93"


def sleepers(parent):
    """Return the script's three sleeping processes, once they are all running."""

    def find():
        found = [child for child in psutil.Process(parent).children(recursive=True) if is_sleeping(child)]
        return len(found) == 3 and found

    return wait_for(find, what="the script's processes")


def is_sleeping(process):
    try:
        return process.name() == "sleep" and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_log_can_be_read_while_it_runs_and_cancel_ends_the_tree(space, installation):
    run = space.define(on("t", {"shell": TREE})).launch()
    processes = sleepers(installation.pid("worker"))
    wait_for(lambda: run_report(User.system(), run)["activities"][0]["log"] == "begun\n", what="the log")
    cancel(User.system(), run)
    assert space.wait(run)["state"] == "cancelled"
    assert not any(map(is_sleeping, processes))
    assert space.rows("select * from t") == []


def test_a_timeout_ends_the_tree_while_a_query_runs(space, installation):
    run = space.define(on("t", {"shell": f"{TREE} & query 'select pg_sleep(90)'"}, timeout=3)).launch()
    processes = sleepers(installation.pid("worker"))
    assert "timeout of 3 s" in space.wait(run)["error"]
    assert not any(map(is_sleeping, processes))
    assert space.rows("select * from t") == []


@pytest.mark.parametrize("trusted", [False, True])
def test_a_script_dies_with_its_worker(printed, settings, trusted):
    if trusted:
        settings.BWRAP, settings.TRUST_SCRIPTS = None, True
    worker = get_context("fork").Process(target=printed, args=("shell", "sleep 91 & sleep 92 & sleep 93"))
    worker.start()
    processes = sleepers(worker.pid)
    os.kill(worker.pid, signal.SIGKILL)
    worker.join()
    wait_for(lambda: not any(map(is_sleeping, processes)), 20, "the script's end")


def test_a_write_in_the_background_is_waited_for(space):
    space.define(on("t", {"shell": "printf 'id\\n1\\n' | tee >(sleep 0.1; write)"})).run()
    assert space.column("select id from t") == [1]
