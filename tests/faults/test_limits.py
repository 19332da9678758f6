"""One workspace takes too much memory or disk, in an installation with small limits and a small file system."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.faults.site import Site
from tests.installation import wait_for
from tests.prerequisites import lacking

MEGABYTE = 2**20
WORKSPACE = """
datasets: [{code: small, columns: {n: integer}}, {code: big, columns: {filler: text}}]
dtps:
  - code: main
    parameters: {pause: {default: 0}}
    activities:
      - {code: first, target: small, operations: [{insert: select 1 as n}]}
      - code: heavy
        level: 2
        target: big
        operations:
          - insert: select repeat('x', 1000) as filler from generate_series(1, 40000)
          - sql: select pg_sleep(${pause})
"""
# It has written a row and a temporary table, and then sleeps until the test adds a second row.
BYSTANDER = """
datasets: [{code: t, columns: {n: integer}}]
dtps:
  - code: main
    activities:
      - code: sleeper
        target: t
        operations:
          - insert: select 1 as n
          - sql: |
              create temp table mine as select generate_series(1, 1000);
              do $$ begin while (select count(*) from t) < 2 loop perform pg_sleep(0.05); end loop; end $$
"""
SLEEPING = """
    select backend_pid from tasks_step step join tasks_lease lease on lease.id = lease_id
        join pg_stat_activity on pg_stat_activity.pid = backend_pid
    where run_id = %s and step.state = 'running' and kind = 'activity' and wait_event = 'PgSleep'
"""
ENDLESS = "with recursive r(v) as (select repeat('x', 1000) union all select v from r) select count(*) from r"
GROWING = "select length(string_agg(repeat('x', 1000), '')) from generate_series(1, 1000) a, generate_series(1, 900) b"
ROWS = "select repeat('x', 1000) as filler from (select generate_series(1, {})) as numbers"


@pytest.fixture(scope="module")
def site():
    with tempfile.TemporaryDirectory(prefix="tierflow-test-") as disk:
        mount = subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=700m", "small", disk], capture_output=True, text=True
        )
        if mount.returncode:
            lacking(f"cannot mount a tmpfs: {mount.stderr.strip()}")
        try:
            limits = {"QUERY_MEMORY_MB": 96, "TEMP_SPACE_MB": 100}
            with Site("--slots", "2", HOME=Path(disk) / "home", LEASE_SECONDS=3, **limits) as site:
                site.define("calm", BYSTANDER)
                yield site
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


def fill(site, leaving=0):
    with tempfile.NamedTemporaryFile(dir=site.home.parent, prefix="filler", delete=False) as file, suppress(OSError):
        while (room := shutil.disk_usage(site.home).free - leaving) > 0:
            os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, min(room, 8 * MEGABYTE))


@contextmanager
def filled(site, leaving=0):
    fill(site, leaving)
    try:
        yield
    finally:
        for filler in site.home.parent.glob("filler*"):
            filler.unlink()


def counts(site, workspace):
    return site.rows(f"select (select count(*) from {workspace}.small), (select count(*) from {workspace}.big)")[0]


def sleeping_backend(site, run):
    return wait_for(lambda: site.sql(SLEEPING, [run]))[0][0]


@contextmanager
def bystander(site):
    """Keep an activity of another workspace running, and check that it succeeds afterwards."""
    site.rows("delete from calm.t")
    run = site.launch("calm")
    sleeping_backend(site, run)
    try:
        yield run
    finally:
        site.rows("insert into calm.t values (2)")
    assert site.finish(run)["state"] == "succeeded"
    assert site.rows("select n from calm.t order by 1") == [(1,), (2,)]


def attempts(site, run):
    return site.value("select count(*) from tasks_step where run_id = %s and kind = 'activity'", [run])


def launch_script(site, script, **properties):
    activity = {"code": "hog", "target": "big", "operations": [{"sql": script}], **properties}
    datasets = [{"code": "big", "columns": {"filler": "text"}}]
    site.define("greedy", {"datasets": datasets, "dtps": [{"code": "main", "activities": [activity]}]})
    return site.launch("greedy")


def error_of(site, script):
    run = launch_script(site, script)
    error = site.finish(run)["error"]
    assert attempts(site, run) == 1
    return error


def test_a_query_that_exceeds_a_limit_fails_alone(site):
    memory, space = "96 MB of memory (TIERFLOW_QUERY_MEMORY_MB)", "100 MB of temporary space (TIERFLOW_TEMP_SPACE_MB)"
    with bystander(site) as run:
        assert memory in error_of(site, GROWING)
        assert memory in error_of(site, f"set work_mem = '10GB'; {ENDLESS}")
        assert space in error_of(site, ENDLESS)
        assert space in error_of(site, f"create temp table t as {ROWS.format(110_000)}; select pg_sleep(60)")
        assert "permission denied" in error_of(site, f"set temp_file_limit = -1; {ENDLESS}")
        assert memory in site.cli("query", "greedy", GROWING).stderr
        assert space in site.cli("query", "greedy", ENDLESS).stderr
    assert attempts(site, run) == 1


def test_the_limits_bind_bi_logins_and_parallel_workers(site):
    login = site.value("select rolname from pg_roles where rolname like '%_calm_bi'")
    site.sql(f"alter role {login} password 'secret'")
    with site.connect() as owner:
        address = {"host": owner.info.host, "port": owner.info.port, "dbname": "tierflow_data"}
    with psycopg.connect(**address, user=login, password="secret", autocommit=True) as bi:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            bi.execute("alter role current_user set temp_file_limit = -1")
        assert bi.execute("show temp_file_limit").fetchall() == [("100MB",)]
        bi.execute("set debug_parallel_query = on")
        with pytest.raises(psycopg.errors.OutOfMemory):
            bi.execute(GROWING)
        assert bi.execute("select 1").fetchall() == [(1,)]


def test_tierflow_itself_can_sort_and_index_more_than_the_limits(site):
    with site.connect("tierflow_data") as owner:
        sort = f"select count(*) from ({ROWS.format(110_000).replace('select', 'select random(),', 1)} order by 1) t"
        assert owner.execute(sort).fetchall() == [(110_000,)]
        owner.execute("create temp table keyed as select generate_series(1500000, 1, -1) as id")
        owner.execute("alter table keyed add primary key (id)")


def test_an_activity_that_keeps_crashing_the_server_is_stopped_and_nobody_else_pays(site):
    with bystander(site) as calm:
        # If the crashes counted, it would reach its limit of lost attempts.
        site.sql("update tasks_step set losses = 24 where run_id = %s and kind = 'activity'", [calm])
        run, killed = launch_script(site, "select pg_sleep(60)", retries=5), set()
        while len(killed) < 3:
            sleeping_backend(site, calm)
            if (pid := sleeping_backend(site, run)) not in killed:
                os.kill(pid, signal.SIGKILL)
                killed.add(pid)
        assert "hog: It made PostgreSQL crash 3 times" in site.finish(run)["error"]
    assert site.value("select max(failures) from tasks_step where run_id = %s", [calm]) == 0


@pytest.mark.parametrize(
    "script",
    [
        f"create temp table t as {ROWS.format(60_000)}",
        f"insert into big {ROWS.format(60_000)}",
        f"truncate big; do $$ begin for i in 1..60000 loop insert into big {ROWS.format(1)}; end loop; end $$",
    ],
)
def test_on_a_low_disk_the_query_that_took_the_most_is_stopped_and_named(site, script):
    with bystander(site) as calm, filled(site, leaving=150 * MEGABYTE):
        run = launch_script(site, f"{script}; select pg_sleep(20)")
        assert "hog: The database's disk is full. This query had taken the most" in site.finish(run)["error"]
    assert attempts(site, calm) == 1
    wait_for(lambda: f"greedy/main/hog in run {run}," in (site.home / "logs" / "scheduler.log").read_text())
    site.rows("truncate greedy.big")


def test_an_activity_that_fills_the_disk_fails_alone_and_can_be_resumed(site):
    site.define("own", WORKSPACE)
    with filled(site, leaving=150 * MEGABYTE):
        run = site.launch("own", pause="1.5")
        assert "heavy: The database's disk is full" in site.finish(run)["error"]
        assert counts(site, "own") == (1, 0)
    assert site.cli("resume", run).returncode == 0
    assert counts(site, "own") == (1, 40000)
    assert "PANIC" not in (site.home / "logs" / "postgres.log").read_text()


def test_a_log_that_finds_no_room_loses_nothing(site):
    """Something else takes every byte, and the reserve too, so PostgreSQL itself goes down."""
    site.define("other", WORKSPACE)
    run = site.launch("other", pause="2")
    wait_for(lambda: counts(site, "other") == (1, 0))
    with site.connect(user="postgres") as writer:
        # The replication slot prevents the reuse of old segments.
        writer.execute("select pg_create_physical_replication_slot('keep', true, true)")
        with filled(site):
            wait_for(lambda: not (site.home / "postgres" / "reserve").exists())
            fill(site)
            with pytest.raises(psycopg.OperationalError):
                for _ in range(100):
                    writer.execute("select pg_logical_emit_message(true, 'test', ''), pg_switch_wal()")
    report = site.finish(run)
    if report["state"] == "failed":
        assert "The database's disk is full" in report["error"]
        assert site.cli("resume", run).returncode == 0
    assert counts(site, "other") == (1, 40000)
    wait_for((site.home / "postgres" / "reserve").exists)
