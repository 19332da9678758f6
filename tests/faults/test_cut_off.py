"""The application and two distributed workers, each in a network namespace and a home of its own."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from django.conf import settings

from config import programs
from config.home import Home
from config.servers import postgres, redis
from tests.faults.network import SERVERS, Namespace
from tests.faults.site import Site, family, scripts_of
from tests.installation import Installation, wait_for

WORKSPACE = """
distributed: true
datasets: [{code: t, columns: {what: text}}, {code: go, columns: {n: integer}}]
dtps:
  - code: main
    activities:
      - code: far
        distributed: true
        target: t
        reads: [go]
        operations:
          - insert: select 'before' as what
          - python: |
              import time
              if not list(query("select n from go")):
                  print("waiting")
                  time.sleep(600)
              write([{"what": "after"}])
"""


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def start_servers(stack):
    """Start external servers on an address that other namespaces can reach, and provide the superuser's login."""
    programs.provide(print, required=True)
    home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tierflow-test-"))))
    home.make_folders()
    for service, options in (
        (postgres.service(home, 0), [f"--listen_addresses={SERVERS}"]),
        (redis.service(home), ["--bind", SERVERS, "--port", "6379"]),
    ):
        service.command += options
        service.start()
        stack.callback(service.stop)
    way_in = {
        "host": str(home.sockets),
        "port": settings.BI_PORT,
        "password": home.read_or_create("superuser-password"),
    }
    variables = {
        "DATABASE_URL": f"postgresql://tierflow:secret@{SERVERS}:{settings.BI_PORT}/tierflow",
        "REDIS_URL": f"redis://:{home.read_or_create('redis-password')}@{SERVERS}/0",
    }
    return lambda dbname, user: psycopg.connect(**way_in, dbname=dbname, user=user, autocommit=True), variables


def test_a_worker_that_is_cut_off_stops_and_comes_back(stack):
    centre = Namespace()
    centre.ip(f"address add {SERVERS}/32 dev lo")
    stack.enter_context(centre.entered())
    connect, variables = start_servers(stack)
    variables |= {"SECRET_KEY": "a key that every host has been given " * 2, "LEASE_SECONDS": 3}
    variables["ENCRYPTION_KEYS"] = ",".join(settings.ENCRYPTION_KEYS)
    site = Site("--slots", "1", DISTRIBUTED=1, **variables)
    site.connect = connect
    site.sql("create role tierflow login createdb createrole password 'secret'", database="postgres")
    stack.enter_context(site)
    workers = {}
    for number in (1, 2):
        host = Installation(**variables)
        stack.callback(host.remove)
        with centre.wire(number).entered():
            workers[number] = host.spawn("worker", "--distributed", "--slots", "1")
    site.define("w", WORKSPACE)
    wait_for(lambda: all(map(site.has_leases, workers.values())))

    run = site.launch("w")
    wait_for(lambda: "waiting" in site.report(run)["activities"][0]["log"])
    (cut,) = [number for number, worker in workers.items() if scripts_of(worker.pid)]
    centre.ip(f"link set wire{cut} down")
    site.rows("insert into w.go values (1)")
    assert site.finish(run)["state"] == "succeeded"
    assert site.rows("select what from w.t order by 1") == [("after",), ("before",)]
    wait_for(lambda: not scripts_of(workers[cut].pid), 20, "the cut-off worker to stop its script")

    centre.ip(f"link set wire{cut} up")
    workers[3 - cut].terminate()
    assert workers[3 - cut].wait(60) == 0
    again = site.launch("w")
    assert site.finish(again)["state"] == "succeeded"
    pid_query = (
        "select pid from tasks_step, tasks_lease l where l.id = lease_id and run_id = %s and state = 'succeeded'"
    )
    assert site.value(f"{pid_query} and distributed", [again]) in [process.pid for process in family(workers[cut].pid)]
    assert site.rows("select what, count(*) from w.t group by 1 order by 1") == [("after", 2), ("before", 2)]
