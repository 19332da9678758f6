"""Slow requests to the real web server: their limits, and their end when the client leaves."""

import json
import os
import select
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest
from django.conf import settings
from django.urls import reverse

from tests.cast import HTMX, Cast, client_of, unique
from tests.installation import wait_for
from tests.tasks.api.calling import ROOT, Caller
from workspaces.locking.resources import Resource, Resources
from workspaces.locking.turns import taking_turn
from workspaces.models import Turn
from workspaces.utilities.quotas import Quota

MINE, ALL = settings.SLOW_REQUESTS_PER_PERSON, settings.SLOW_REQUESTS
EVERYONE = Quota("slow requests", ALL)


class Visitors:
    """People who send requests without waiting for the answers."""

    def __init__(self, installation, cast, connections):
        self.installation, self.cast, self.connections = installation, cast, connections
        self.home, self.mark = f"workspaces/{cast.workspace}", unique("mark")
        self.sleep = f"select 1 as {self.mark}, pg_sleep(25)"

    def send(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.installation.port, timeout=60)
        self.connections.enter_context(closing(connection)).request(method, path, body, headers or {})
        return connection

    def api(self, role, path, body):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return self.send("POST", f"{ROOT}{self.home}/{path}", content, Caller(getattr(self.cast, role)).headers)

    def console(self, role, sql):
        session = client_of(getattr(self.cast, role)).cookies[settings.SESSION_COOKIE_NAME]
        headers = HTMX | {
            "Cookie": f"{session.key}={session.value}; {settings.CSRF_COOKIE_NAME}={'a' * 32}",
            "X-CSRFToken": "a" * 32,
            "Content-Type": "application/x-www-form-urlencoded",
        }
        path = reverse("dataset_console", args=[self.cast.workspace.code])
        return self.send("POST", path, urlencode({"sql": sql}), headers)

    def backends(self):
        with self.installation.connect(user="postgres") as database:
            found = "select pid from pg_stat_activity where strpos(query, %s) > 0 and state = 'active'"
            return [pid for (pid,) in database.execute(found, [self.mark])]


def answered(connections):
    return [each for each in connections if select.select([each.sock], [], [], 0)[0]]


def has_low_priority(pid):
    group = Path(f"/proc/{pid}/autogroup")
    return os.getpriority(os.PRIO_PROCESS, pid) >= 15 and (not group.exists() or "nice 15" in group.read_text())


@pytest.fixture
def visitors(installation):
    with ExitStack() as connections:
        visitors = Visitors(installation, Cast(), connections)
        yield visitors
    wait_for(lambda: not visitors.backends(), 15, "the queries of clients that have left to end")


def test_one_person_s_queries_are_limited_and_end_when_they_leave(visitors, installation):
    sent = [visitors.console("viewer", visitors.sleep) for _ in range(MINE + 3)]
    wait_for(lambda: len(answered(sent)) == 3)
    for refused in [each.getresponse() for each in answered(sent)]:
        assert (refused.status, refused.headers["Retry-After"]) == (429, "5")
        assert f"your limit of {MINE} slow requests" in refused.read().decode()
    wait_for(lambda: len(visitors.backends()) == MINE)
    wait_for(lambda: all(map(has_low_priority, visitors.backends())), 15)
    assert visitors.api("viewer", "query", {"sql": "select 1"}).getresponse().status == 429
    assert visitors.api("editor", "query", {"sql": "select pg_sleep(0.7)"}).getresponse().status == 200

    visitors.connections.close()
    wait_for(lambda: not visitors.backends(), 15)
    wait_for(lambda: visitors.api("viewer", "query", {"sql": "select 1"}).getresponse().status == 200, 15)


def test_with_every_place_taken_pages_and_probes_still_find_a_thread(visitors, installation):
    for role in ("viewer", "operator", "editor") * MINE:
        visitors.api(role, "query", {"sql": visitors.sleep})
    wait_for(EVERYONE.is_full)
    refused = visitors.api("admin", "query", {"sql": visitors.sleep}).getresponse()
    assert (refused.status, f"limit of {ALL} slow requests" in json.load(refused)["error"]) == (429, True)
    assert installation.is_healthy()
    assert visitors.send("GET", reverse("account_login")).getresponse().status == 200
    wait_for(lambda: visitors.console("admin", "select 1").getresponse().status == 200, 10)
    assert len(visitors.backends()) == ALL


def test_a_wait_for_a_turn_counts_and_ends_when_the_client_leaves(visitors):
    workspace = visitors.cast.workspace
    turns = Turn.objects.filter(workspace=workspace)
    with taking_turn(workspace, "run 7", Resources.of(writes=[Resource(workspace.code)])):
        sent = [visitors.api("editor", f"loads?dataset=d{n}", b"n\n1\n") for n in range(MINE + 1)]
        assert wait_for(lambda: answered(sent))[0].getresponse().status == 429
        visitors.connections.close()
        wait_for(lambda: turns.count() == 1, 15)
    assert not workspace.datasets.exists()


def test_a_large_body_counts_while_it_arrives(visitors):
    user = visitors.cast.editor
    headers = Caller(user).headers | {"Content-Length": "100000000"}
    for _ in range(MINE):
        visitors.send("POST", f"{ROOT}{visitors.home}/loads?dataset=d", b"n\n", headers)
    wait_for(Quota(f"slow requests of {user.pk}", MINE).is_full)


def test_a_huge_value_never_reaches_the_web_process(visitors, installation):
    def peak():
        processes = psutil.Process(installation.pid("web")).children()
        return sum(peak_memory(each.pid) for each in processes)

    def peak_memory(pid):
        with Path(f"/proc/{pid}/status").open() as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024

    sql = "select 1 as n, repeat(repeat('x', 1000), size) as note from generate_series(150000, 150000) size"
    visitors.console("viewer", "select 1").getresponse()
    before = peak()
    refused = visitors.api("viewer", "query", {"sql": sql}).getresponse()
    assert (refused.status, "A row contains over 32,000,000 bytes" in json.load(refused)["error"]) == (400, True)
    assert f"<td>{'x' * 500}…</td>" in visitors.console("viewer", sql).getresponse().read().decode()
    assert peak() - before < 50_000_000
