"""A command that the command server runs behaves as one that runs in its own process."""

import json
import signal
import subprocess
from importlib import import_module
from pathlib import Path

import psutil
import pytest

from config.client import SERVED_COMMANDS
from config.entry import command_modules
from tasks.runs.cancelling import cancel
from tests.cast import unique
from tests.config.commands.test_stopping import is_active, running, stop
from tests.installation import wait_for
from workspaces.models import User


@pytest.fixture
def server(installation):
    """Return the command server, once it takes commands."""

    def listening():
        process = psutil.Process(installation.pid("commands"))
        sockets = process.net_connections("unix") if process.status() != psutil.STATUS_ZOMBIE else []
        return any(each.laddr.endswith("commands.sock") for each in sockets) and process

    def once_restarted():
        try:
            return listening()
        except psutil.Error:
            return None

    return wait_for(once_restarted)


def sleeping():
    return f"select pg_sleep(600) as {unique('sleep')}"


def test_the_output_and_the_status_are_the_same_in_both_ways(installation, space, server):
    elsewhere = installation.environment | {"TIERFLOW_DEBUG": "0"}
    for arguments, status in [
        (["query", space.code, "select 'Grüße ✓' as text"], 0),
        (["query", space.code, "select nope", "--json"], 2),
        (["run", space.code, "missing"], 2),
        (["run", "--nope"], 2),
        (["run", "--help"], 0),
    ]:
        served, own = installation.cli(*arguments), installation.cli(*arguments, env=elsewhere)
        assert (served.returncode, served.stdout, served.stderr) == (status, own.stdout, own.stderr)
        assert own.returncode == status
    assert installation.cli("run", space.code, "bad").returncode == 1


def test_a_command_with_other_settings_runs_in_its_own_process(installation, space, server, tmp_path):
    with running(installation, tmp_path, "query", space.code, sql := sleeping()):
        wait_for(lambda: is_active(installation, sql))
        assert not server.children()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_signals_reach_the_served_command(installation, space, server, number):
    with running(installation, installation.temporary, "query", space.code, sql := sleeping()) as client:
        wait_for(lambda: is_active(installation, sql))
        (served,) = server.children()
        client.send_signal(signal.SIGTSTP)
        wait_for(lambda: served.status() == psutil.Process(client.pid).status() == psutil.STATUS_STOPPED)
        client.send_signal(signal.SIGCONT)
        wait_for(lambda: served.status() != psutil.STATUS_STOPPED)
        assert stop(client, number) == ""
    wait_for(lambda: not served.is_running() and not is_active(installation, sql))


def test_waiting_for_a_run_outlasts_the_server_and_other_commands_say_that_they_were_stopped(
    installation, space, server
):
    run = space.launch("slow")
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    waiting = installation.spawn("status", run.pk, "--wait", "--json", **piped)
    querying = installation.spawn("query", space.code, sql := sleeping(), "--json", **piped)
    with installation.connect() as database:
        listening = "select from pg_stat_activity where query like '%%tasks_run%%' and query ~ %s and state = 'idle'"
        wait_for(lambda: database.execute(listening, [rf'"id" = {run.pk} AND .*"state" IN']).rowcount)
    wait_for(lambda: is_active(installation, sql))
    assert len(server.children()) == 2
    server.kill()
    assert "stopped during this command" in json.loads(querying.communicate(timeout=60)[0])["error"]
    assert querying.returncode == 2
    cancel(User.system(), run)
    assert json.loads(waiting.communicate(timeout=60)[0])["state"] == "cancelled"
    assert waiting.returncode == 1


def test_no_served_command_names_a_file():
    # The server has another current folder, and may see other mounts.
    for name in SERVED_COMMANDS:
        parser = import_module(command_modules()[name]).Command().create_parser("tierflow", name)
        assert not [each.dest for each in parser._actions if each.type is Path or each.metavar in ("FILE", "FOLDER")]
