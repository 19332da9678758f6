"""A command that is stopped or killed leaves no query running, and no copy of the data."""

import gzip
import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tasks.runs.cancelling import cancel
from tests.cast import unique
from tests.installation import Installation, wait_for
from workspaces.models import User
from workspaces.warehouse.connections import connect_as_owner


@contextmanager
def running(installation, temporary, *arguments):
    options = {"env": installation.environment | {"TMPDIR": str(temporary)}, "stderr": subprocess.PIPE, "text": True}
    with installation.spawn(*arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def stop(process, number):
    process.send_signal(number)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == -number, errors
    return errors


def is_active(installation, text):
    with installation.connect(user="postgres") as cluster:
        query = "select from pg_stat_activity where state = 'active' and strpos(query, %s) > 0"
        return cluster.execute(query, [text]).rowcount


@contextmanager
def locked(space):
    with connect_as_owner() as owner, owner.transaction():
        owner.execute(f"lock table {space.code}.t")
        yield


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("command", "number"), [("query", signal.SIGINT), ("query", signal.SIGHUP), ("dump", signal.SIGTERM)]
)
def test_a_signal_ends_the_query_on_the_server(installation, space, tmp_path, command, number):
    # Without the embedded server's own check for lost clients, as on an outside server.
    sql = f"select set_config('client_connection_check_interval', '0', false), pg_sleep(600) as {unique('sleep')}"
    arguments = [sql] if command == "query" else ["--sql", sql, tmp_path / "rows.csv"]
    with running(installation, tmp_path, command, space.code, *arguments) as process:
        wait_for(lambda: is_active(installation, sql))
        assert stop(process, number) == ""
    wait_for(lambda: not is_active(installation, sql))
    assert not list(tmp_path.iterdir())


def test_a_signal_ends_the_wait_for_a_run_but_not_the_run(installation, space, tmp_path):
    run = space.launch("slow")
    with running(installation, tmp_path, "status", run.pk, "--wait") as process:
        wait_for(lambda: list(installation.home.glob(f"{next(tmp_path.glob('.tierflow-*'), tmp_path).name}.*")))
        assert "Traceback" not in stop(process, signal.SIGINT)
    space.wait_until_running(run, "a")
    cancel(User.system(), run)


def test_a_stopped_backup_leaves_nothing(installation, space, tmp_path):
    with locked(space), running(installation, tmp_path, "backup", tmp_path / "backup.zip") as process:
        wait_for(lambda: files_in(tmp_path) and is_active(installation, "lock table"))
        assert stop(process, signal.SIGTERM) == ""
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["load", "dump"])
def test_the_next_command_removes_the_files_of_a_killed_one_but_not_of_a_live_one(
    installation, space, tmp_path, command
):
    (source := tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"v\nconfidential\n"))
    (folder := tmp_path / "work").mkdir()
    file = source if command == "load" else folder / "rows.xlsx"
    with locked(space), running(installation, folder, command, space.code, "t", file) as process:
        held = wait_for(lambda: files_in(folder))
        installation.cli("export", "missing")
        assert all(path.exists() for path in held)
        stop(process, signal.SIGKILL)
    installation.cli("export", "missing")
    assert not list(folder.iterdir())


@pytest.mark.parametrize("command", [["backup", "backup.zip"], ["worker"], ["restore", "missing.zip"]])
def test_a_mistyped_home_is_not_created(command):
    mistyped = Installation()
    result = mistyped.cli(*command, cwd=mistyped.folder)
    assert (result.returncode, mistyped.home.exists()) == (2, False)
    assert ("missing.zip" if "restore" in command else f"no installation in {mistyped.home}") in result.stderr


def test_a_folder_that_is_not_a_home_gets_no_keys(tmp_path):
    result = Installation(HOME=tmp_path, DATABASE_URL="postgresql:///tierflow").cli("status", 1, "--json")
    assert "set TIERFLOW_SECRET_KEY and TIERFLOW_ENCRYPTION_KEYS" in json.loads(result.stdout)["error"]
    assert not list(tmp_path.iterdir())
