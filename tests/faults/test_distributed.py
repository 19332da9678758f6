"""Distributed workers of the session's installation. Each has a home of its own, and knows only its settings."""

import socket
import sys
from contextlib import contextmanager

import pytest
from django.conf import settings

from config import stamp
from config.entry import PROGRAM
from tasks.models import Lease, LogChunk
from tasks.runs.cancelling import cancel
from tasks.runs.report import waiting_for
from tasks.state.leases import live_leases
from tests.cast import unique
from tests.faults.site import family, scripts_of
from tests.installation import Installation, wait_for
from workspaces.models import User

BODY = """
distributed: true
datasets: [{code: t, columns: {n: integer}}, {code: u, columns: {n: integer}}]
"""
FAR = {"code": "far", "distributed": True, "target": "t"}


def worker_host(**options):
    owner = settings.OWNER_DATABASE
    return Installation(
        DATABASE_URL=f"postgresql://tierflow:{owner['password']}@{settings.BI_HOST}:{settings.BI_PORT}/tierflow",
        REDIS_URL=settings.REDIS_URL,
        SECRET_KEY=settings.SECRET_KEY,
        ENCRYPTION_KEYS=",".join(settings.ENCRYPTION_KEYS),
        **options,
    )


def leases_of(worker):
    return live_leases().filter(host=socket.gethostname(), pid__in=[process.pid for process in family(worker.pid)])


@contextmanager
def distributed_worker():
    host = worker_host()
    worker = host.spawn("worker", "--distributed", "--slots", "1")
    try:
        wait_for(lambda: leases_of(worker).exists(), what="the worker")
        yield worker
        worker.terminate()
        assert worker.wait(60) == 0, host.output("worker")
    finally:
        host.remove()


def pools(run):
    roles = dict(Lease.objects.values_list("pk", "role"))
    return {(step.code, roles[step.lease_id]) for step in run.steps.exclude(lease_id=None)}


def test_a_run_waits_for_the_pool_while_workers_join_drain_and_leave(make_space):
    append = {"insert": "select ${loop_index} as n"}
    space = make_space(BODY).define(
        FAR | {"loop": "twice", "operations": [append, {"shell": "sleep 1.5"}]},
        {"code": "near", "target": "u", "operations": [{"insert": "select 1 as n"}]},
        loops=[{"code": "twice", "count": 2}],
    )
    run = space.launch()
    wait_for(lambda: "Waits for a distributed worker: none is alive" in waiting_for(run))
    wait_for(lambda: space.column("select n from u") == [1])
    assert space.column("select n from t") == []

    with distributed_worker():
        space.wait_until_running(run, "far")
    assert space.column("select n from t") == [1], "SIGTERM lets the activity finish, and takes no other"
    assert not live_leases().filter(role="distributed").exists()
    wait_for(lambda: "none is alive" in waiting_for(run))

    with distributed_worker():
        result = space.wait(run)
        assert pools(run) == {("", "default"), ("twice", "default"), ("near", "default"), ("far", "distributed")}
    assert [(entry["state"], entry["attempt"]) for entry in result.entries("far")] == [("succeeded", 1)] * 2
    assert space.column("select n from t order by n") == [1, 2]


def test_a_worker_takes_the_distributed_setting_from_the_installation(installation, settings):
    settings.DISTRIBUTED = False
    with installation.connect() as database:
        stamp.check(database)
    assert settings.DISTRIBUTED


def test_a_worker_of_another_version_refuses_work_and_says_so(installation):
    older = [
        sys.executable,
        *PROGRAM[1:-1],
        PROGRAM[-1].replace("from", "import config; config.VERSION = '0.0.1'; from"),
    ]
    result = worker_host(program=older).cli("worker", "--distributed")
    assert result.returncode == 2
    assert f"This is Tierflow 0.0.1, but the installation runs {settings.VERSION}" in result.stderr


class TestWithNoSharedDisk:
    @pytest.fixture(scope="class")
    @staticmethod
    def worker(installation):
        with distributed_worker() as worker:
            yield worker

    def test_uploads_secrets_and_logs(self, worker, make_space, installation, tmp_path):
        key = unique("key")
        space = make_space(f"{BODY}globals: [{{name: {key}, kind: secret, value: open-sesame}}]")
        (tmp_path / "numbers.csv").write_text("n\n4\n5\n")
        assert installation.cli("upload", space.code, "numbers", tmp_path / "numbers.csv").returncode == 0
        script = f'key = "${{{key}}}"; print("key", key); write([{{"n": len(key)}}])'
        result = space.define(FAR | {"loadings": [{"file": "numbers"}], "operations": [{"python": script}]}).run()
        assert ("far", "distributed") in pools(result.run)
        assert space.column("select n from t order by n") == [4, 5, 11]
        assert result.entry("far")["log"] == "key ***\n"

    def test_cancel_ends_its_script(self, worker, make_space):
        operations = [{"insert": "select 1 as n"}, {"shell": "echo begun; sleep 600"}]
        space = make_space(BODY).define(FAR | {"operations": operations})
        run = space.launch()
        wait_for(lambda: LogChunk.objects.filter(step__run=run, text="begun\n").exists())
        assert scripts_of(worker.pid)
        cancel(User.system(), run)
        assert space.wait(run)["state"] == "cancelled"
        assert not scripts_of(worker.pid)
        assert space.column("select n from t") == []
