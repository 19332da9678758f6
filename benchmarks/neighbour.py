"""Time a tiny run, a load and a page in one workspace while another workspace behaves badly."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from datetime import date, timedelta
from http.client import HTTPConnection
from threading import Event
from urllib.parse import urlencode

from django.db.models import F, QuerySet
from django.urls import reverse

from benchmarks.bench import Bench, expect, seconds
from benchmarks.pages import credentials_of
from benchmarks.report import Figure, Result, Table, number
from benchmarks.runs import seconds_until_all_ended
from tasks.models import Lease, Run, Schedule, Step
from tasks.runs.cancelling import cancel
from tasks.runs.launching import Launch, launch
from tasks.runs.report import run_report
from tasks.runs.waiting import wait_for as wait_for_run
from tasks.state.leases import live_leases
from tests.installation import wait_for
from workspaces.accounts import members
from workspaces.exports import downloads
from workspaces.models import Export, User, Workspace
from workspaces.warehouse.names import Login, Site, quoted

LOADED_ROWS = 10_000
MISSING_JOIN = "select string_agg(repeat('x', 100), ',') from generate_series(1, 10000) a, generate_series(1, 10000) b"
ENDLESS = "with recursive r(v) as (select repeat('x', 100) union all select v from r) select count(*) from r"
SLOW = "select count(*) from (select generate_series(1, 10000000000)) as numbers"
LARGE = "select generate_series(1, 200000000) as n"


def measure(bench: Bench) -> Iterator[Result]:
    quiet, noisy = Quiet(bench), Noisy(bench)
    slots = bench.sized(9000)
    situations: dict[str, Callable[[], AbstractContextManager[None]]] = {
        "is idle": nullcontext,
        "fills every worker process with a long activity": noisy.filling_the_workers,
        "runs out of memory, again and again": lambda: noisy.failing(MISSING_JOIN, "memory"),
        "runs out of temporary space, again and again": lambda: noisy.failing(ENDLESS, "temporary space"),
        "abandons 20 exports and sends 12 slow queries": noisy.sending_slow_requests,
        f"catches up {slots:,} missed slots": lambda: noisy.catching_up(slots),
    }
    work = {"tiny run": quiet.run, f"load of {LOADED_ROWS:,} rows": quiet.load, "page": quiet.page}
    for each in work.values():
        each()
    times = {}
    for name, situation in situations.items():
        with situation():
            times[name] = bench.medians(work)
    idle = times["is idle"]
    rows = [
        [name, *(f"{number(1000 * row[each])} ms ({row[each] / idle[each]:.1f}×)" for each in work)]
        for name, row in times.items()
    ]
    yield Table(["the other workspace", *work], rows)
    yield noisy.pace_of_a_backlog(bench.sized(999))


def viewer_of(workspace: Workspace, name: str) -> dict[str, str]:
    user = User.objects.create(username=name, password="!")
    members.set_role(User.system(), workspace, user, "viewer")
    return credentials_of(user)


class Quiet:
    """The workspace that is measured. Its run and its load are whole commands."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.file = bench, bench.folder / "quiet.csv"
        insert = {"insert": "select extract(year from clock_timestamp())::integer as n"}
        activity = {"code": "a", "target": "tiny", "empty": True, "operations": [insert]}
        datasets = [{"code": code, "columns": {"n": "integer"}} for code in ("tiny", "loaded")]
        bench.define("quiet", datasets=datasets, dtps=[{"code": "tiny", "activities": [activity]}])
        self.file.write_text("\n".join(["n", *map(str, range(LOADED_ROWS))]))
        workspace = Workspace.objects.get(code="quiet")
        self.headers = viewer_of(workspace, "quiet_viewer")
        self.url = reverse("dataset_detail", args=[workspace.datasets.get(code="loaded").pk])

    def run(self) -> float:
        self.bench.data.execute("delete from quiet.tiny")
        taken = seconds(self.bench.cli, "run", "quiet", "tiny", "--force")
        self.bench.expect("select count(*) from quiet.tiny", 1)
        return taken

    def load(self) -> float:
        taken = seconds(self.bench.cli, "load", "quiet", "loaded", self.file)
        self.bench.expect("select count(*) from quiet.loaded", LOADED_ROWS)
        return taken

    def page(self) -> float:
        started = time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", self.bench.installation.port, timeout=120)) as connection:
            connection.request("GET", self.url, headers=self.headers)
            answer = connection.getresponse()
            answer.read()
        expect("the page's status", answer.status, 200)
        return time.perf_counter() - started


class Noisy:
    """The neighbour. Each of its situations lasts for a `with` block, and leaves nothing running."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        bench.define("noisy", datasets=[{"code": "log", "columns": {"n": "integer"}}])
        self.workspace = Workspace.objects.get(code="noisy")
        # A lower limit than the default spares the disk of the machine that measures.
        runner = quoted(Site.of(self.workspace, "prod").login(Login.RUNNER))
        with bench.installation.connect(user="postgres") as cluster:
            cluster.execute(f"alter role {runner} set temp_file_limit = '{bench.sized(2000)}MB'")

    def define(self, *scripts: str) -> None:
        activities = [{"code": f"a{n}", "operations": [{"sql": script}]} for n, script in enumerate(scripts)]
        self.bench.define("noisy", dtps=[{"code": "main", "activities": activities}])

    @contextmanager
    def filling_the_workers(self) -> Iterator[None]:
        count = live_leases().filter(role=Lease.Role.DEFAULT).count()
        self.define(*["select pg_sleep(3000)"] * count)
        run = launch(User.system(), self.workspace.dtps.get(code="main"), Launch(force=True))
        try:
            wait_for(lambda: run.steps.filter(kind=Step.Kind.ACTIVITY, state=Step.State.RUNNING).count() == count)
            yield
        finally:
            cancel(User.system(), run)
            wait_for_run(run.pk)

    @contextmanager
    def failing(self, script: str, expected: str) -> Iterator[None]:
        self.define(script)
        is_over, dtp = Event(), self.workspace.dtps.get(code="main")

        def repeat() -> None:
            while not is_over.is_set():
                run = launch(User.system(), dtp, Launch(force=True))
                wait_for_run(run.pk)
                error = run_report(User.system(), Run.objects.get(pk=run.pk))["error"]
                expect(f"{expected} in {json.dumps(error)}", expected in error, True)

        with ThreadPoolExecutor(1) as thread:
            repeating = thread.submit(repeat)
            try:
                yield
            finally:
                is_over.set()
            repeating.result()

    @contextmanager
    def sending_slow_requests(self) -> Iterator[None]:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        people = [viewer_of(self.workspace, f"noisy_{n}") | form for n in range(3)]

        def send(route: str, count: int, sql: str, connections: ExitStack) -> None:
            for n in range(count):
                connection = HTTPConnection("127.0.0.1", self.bench.installation.port)
                connections.enter_context(closing(connection))
                body = urlencode({"sql": sql, "format": "csv"})
                connection.request("POST", reverse(route, args=["noisy"]), body, people[n % len(people)])

        def running(sql: str) -> int:
            found = "select from pg_stat_activity where state = 'active' and strpos(query, %s) > 0"
            return self.bench.data.execute(found, [sql]).rowcount

        exports = Export.objects.filter(workspace=self.workspace)
        with ExitStack() as abandoned:
            send("dataset_query_export", 20, LARGE, abandoned)
            wait_for(exports.filter(state=Export.State.WORKING).exists, what="an export to continue in the background")
        with ExitStack() as waiting:
            send("dataset_console", 12, SLOW, waiting)
            wait_for(lambda: running(SLOW), what="a slow query to begin")
            yield
            expect("an export until the end", exports.filter(state=Export.State.WORKING).exists(), True)
        for export in exports:
            downloads.discard(export)
        wait_for(lambda: not running(SLOW) + running(LARGE), 120, "the slow requests to end")

    @contextmanager
    def catching_up(self, slots: int) -> Iterator[None]:
        activity = {"code": "a", "target": "log", "operations": [{"insert": "select 1 as n from pg_sleep(0.05)"}]}
        runs = self.miss_slots("late", activity, "* * * * *", timedelta(minutes=slots))
        try:
            wait_for(lambda: runs.count() >= slots, 600, "the missed slots to be queued")
            yield
            expect("a backlog until the end", runs.filter(state=Run.State.QUEUED).exists(), True)
        finally:
            self.bench.cli("backlog", "noisy", "late", "--cancel")
            self.bench.define("noisy", dtps=[{"code": "late", "activities": [activity]}])

    def miss_slots(self, code: str, activity: object, cron: str, outage: timedelta) -> QuerySet[Run]:
        self.bench.define("noisy", dtps=[{"code": code, "schedule": {"cron": cron}, "activities": [activity]}])
        dtp = self.workspace.dtps.get(code=code)
        Schedule.objects.filter(dtp=dtp).update(next_at=F("next_at") - outage)
        return Run.objects.filter(dtp=dtp)

    def pace_of_a_backlog(self, days: int) -> Figure:
        def length_of(runs: QuerySet[Run]) -> float:
            wait_for(lambda: runs.filter(state=Run.State.SUCCEEDED).count() >= days, 600, "all runs to succeed")
            return seconds_until_all_ended(runs)

        activity = {"code": "a", "target": "log", "operations": [{"insert": "select (random() * 9)::integer as n"}]}
        runs = self.miss_slots("daily", activity, "0 3 * * *", timedelta(days=days))
        backlog, first = length_of(runs), date(2001, 1, 1)
        self.bench.cli("backfill", "noisy", "daily", "--from", first, "--to", first + timedelta(days=days - 1))
        backfill = ("a backfill", length_of(runs.filter(backfill__isnull=False)))
        return Figure(f"{days:,} missed slots of one DTP, until all have run", backlog, base=backfill, most=1.5)
