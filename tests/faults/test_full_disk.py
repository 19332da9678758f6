"""An installation on a small file system of its own, which the test fills."""

import os
import shutil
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


@pytest.fixture(scope="module")
def site():
    with tempfile.TemporaryDirectory(prefix="tierflow-test-") as disk:
        mount = subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=700m", "small", disk], capture_output=True, text=True
        )
        if mount.returncode:
            lacking(f"cannot mount a tmpfs: {mount.stderr.strip()}")
        try:
            with Site("--slots", "2", HOME=Path(disk) / "home", LEASE_SECONDS=3) as site:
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
