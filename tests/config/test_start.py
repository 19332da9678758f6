"""One private installation goes through its whole life, because each start costs seconds."""

import json
import re
import signal
import socket
import stat
from contextlib import suppress

import psutil
import psycopg
import pytest

from tests.installation import Installation, wait_for


@pytest.fixture(scope="module")
def tierflow(tmp_path_factory):
    # Too long for a socket's path, with a space, and under root in a folder that PostgreSQL's user cannot enter.
    home = tmp_path_factory.mktemp("start") / ("my home " * 12).strip()
    with Installation("--slots", "2", BASE_URL="", HOME=home) as private:
        yield private


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def alive(processes):
    survivors = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                survivors.append(process)
    return survivors


def test_start_prints_and_records_its_address(tierflow):
    assert f"is running at {tierflow.url}" in tierflow.output()
    assert (tierflow.home / "url").read_text().strip() == tierflow.url
    assert "{" not in tierflow.output()


def test_the_printed_link_signs_the_first_administrator_in(tierflow, page):
    page.goto(re.search(r"^ +(http\S+)$", tierflow.output(), re.MULTILINE)[1])
    for field in page.locator("input[type=password]").all():
        field.fill("a long pass phrase")
    with page.expect_navigation():
        field.press("Enter")
    assert page.goto(tierflow.url).url == f"{tierflow.url}/"


def test_the_home_and_its_keys_are_private(tierflow):
    for name in ("", "secret-key", "encryption-keys", "server-password", "superuser-password", "redis-password"):
        assert stat.S_IMODE((tierflow.home / name).stat().st_mode) & 0o077 == 0, name


def test_everything_listens_on_loopback_only(tierflow):
    sockets = [each for process in family(tierflow.process.pid) for each in process.net_connections("tcp")]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_home_in_use_is_refused(tierflow):
    result = tierflow.cli("start", "--port", "0")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "already in use" in result.stderr
    assert tierflow.is_healthy()


def test_server_logs_are_json_lines(tierflow):
    for service in ("web", "worker", "jobs"):
        lines = (tierflow.home / "logs" / f"{service}.log").read_text().splitlines()
        assert lines
        assert all({"time", "level", "logger", "message"} <= json.loads(line).keys() for line in lines)


def test_services_that_die_are_restarted_and_leave_no_children(tierflow):
    before = {service: tierflow.pid(service) for service in json.loads((tierflow.home / "parts.json").read_text())}
    families = [family(pid) for pid in before.values()]
    for parent, *_ in families:
        parent.kill()
    wait_for(lambda: all(tierflow.pid(service) != pid for service, pid in before.items()) and tierflow.is_healthy())
    wait_for(lambda: not any(map(alive, families)), 10)


def test_after_start_is_killed_the_next_one_finds_the_data_and_no_orphan(tierflow):
    with tierflow.connect() as database:
        database.execute("create table kept as select 42 as answer")
    processes = family(tierflow.process.pid)
    frozen = family(tierflow.pid("postgres"))
    for process in frozen:  # so that they cannot exit on their own
        process.suspend()
    tierflow.process.kill()
    tierflow.process.wait()
    tierflow.start()
    assert not alive(processes)
    with tierflow.connect() as database:
        assert database.execute("select answer from kept").fetchone() == (42,)


def test_a_separate_worker_keeps_a_jobs_service_running_and_stops_it(tierflow):
    worker = tierflow.spawn("worker", "--slots", "1")
    for starts in (1, 2):
        wait_for(lambda starts=starts: tierflow.output("worker").count("Jobs service ready") == starts)
        (service,) = [child for child in alive(family(worker.pid)) if child.cmdline()[-1] == "jobs"]
        if starts == 1:
            service.kill()
    worker.terminate()
    assert worker.wait(60) == 0
    assert not alive([service])


def test_workers_of_another_version_stop_and_refuse_to_start(tierflow):
    earlier = tierflow.output("worker").count("Worker ready")
    running = tierflow.spawn("worker", "--slots", "1")
    wait_for(lambda: tierflow.output("worker").count("Worker ready") > earlier)
    with tierflow.connect() as database:
        stamp = "select shobj_description(oid, 'pg_database') from pg_database where datname = 'tierflow'"
        _, key = database.execute(stamp).fetchone()[0].split(maxsplit=1)
        database.execute(f"comment on database tierflow is '99.0 {key}'")
        database.execute("insert into django_migrations (app, name, applied) values ('tasks', '9999_future', now())")
        database.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity"
            " where usename = current_user and pid <> pg_backend_pid()"
        )
    running.wait(30)
    assert "the installation runs 99.0" in tierflow.output("worker")
    result = tierflow.cli("worker")
    assert result.returncode == 2
    assert "the installation runs 99.0" in result.stderr


def test_ctrl_c_stops_everything(tierflow):
    processes = family(tierflow.process.pid)
    tierflow.process.send_signal(signal.SIGINT)
    assert tierflow.process.wait(60) == 0
    wait_for(lambda: not alive(processes), 5)
    assert "Traceback" not in tierflow.output()


def test_newer_data_is_refused_and_the_failed_start_leaves_nothing_running(tierflow):
    result = tierflow.cli("start", "--port", tierflow.port)
    assert result.returncode == 2
    assert "newer Tierflow" in result.stderr
    assert not psutil.pid_exists(tierflow.pid("postgres"))
    assert not psutil.pid_exists(tierflow.pid("redis"))
    with pytest.raises(psycopg.OperationalError):
        tierflow.connect()


def test_a_command_is_refused_in_one_line_while_the_installation_is_down(tierflow):
    result = tierflow.cli("worker")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "tierflow start" in result.stderr


def test_a_taken_port_is_refused_in_one_line(tierflow):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = tierflow.cli("start", "--port", port)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert f"port {port}" in result.stderr
