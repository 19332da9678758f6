"""Time every page, panel and GET call of the API, and the common edits, over HTTP in a large installation."""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from html.parser import HTMLParser
from http.client import HTTPConnection, HTTPResponse
from statistics import median
from urllib.parse import parse_qsl, urljoin, urlsplit

from django.conf import settings
from django.middleware.csrf import CSRF_SECRET_LENGTH
from django.urls import is_valid_path, resolve, reverse
from django.utils.crypto import get_random_string

from benchmarks.bench import Bench, WrongResult
from benchmarks.crowd import Crowd
from benchmarks.edits import FILLED_IN, Call, Editor, Reply
from benchmarks.report import Failure, Figure, Result, Table, number
from benchmarks.row_edits import Accountant
from tasks.api.urls import openapi
from tasks.models import Activity, Backfill, DebugPartition, Dtp, FailedCheck, Run, RunFile, Step, Version
from tests.cast import Cast, client_of
from tests.tasks.api.world import finished_export
from variables.global_spec import GlobalSpec
from variables.globals import find_global, save_global
from workspaces.accounts.tokens import create_token
from workspaces.models import Dataset, User

TARGET_MS = 200
LISTED = 15
# Each value of these query keys shows different content. For other keys, one value is enough.
SWITCHES = ("tab", "section", "view", "show", "pane")


@dataclass(frozen=True)
class Visit:
    """A GET request. `target` is the element that htmx asks for, or None for the whole page."""

    url: str
    target: str | None = None
    note: str = ""
    is_filled_in: bool = False
    """Whether a page asks for it by itself, once that page is shown."""
    only_itself: bool = False
    """Whether its links are left out, because another visit leads to the same kinds."""

    @property
    def name(self) -> str:
        address = urlsplit(self.url)
        keys = [f"{key}={value}" if key in SWITCHES else key for key, value in sorted(parse_qsl(address.query))]
        path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", resolve(address.path).route)
        way = FILLED_IN if self.is_filled_in else ", by htmx" * (self.target is not None)
        return f"`/{path}{'?' * bool(keys)}{'&'.join(keys)}`{way}{self.note}"


def measure(bench: Bench) -> Iterator[Result]:
    crowd = Crowd(bench)
    browser = Browser(bench, crowd)
    looping = crowd.long_run
    pages = [Visit(url) for route, url in crowd.urls.items() if route.declaration != "public"] + [
        Visit(reverse("run_detail", args=[looping.pk]), note=", the loop"),
        Visit(f"{reverse('run_detail', args=[looping.pk])}?step={looping.steps.latest('pk').pk}", note=", the loop"),
        Visit(reverse("run_history", args=[looping.dtp_id]), note=", the loop"),
        *(Visit(url, note=f", {note}", only_itself=True) for note, url in crowd.books.pages().items()),
    ]
    filled_in: dict[str, float] = {}
    for kind, visits in {"pages and panels": browser.explore(pages), "API calls": _calls(crowd)}.items():
        times: dict[str, float] = {}
        for visit in visits:
            try:
                (filled_in if visit.is_filled_in else times)[visit.name] = taken = browser.milliseconds(visit)
                print(f"  {taken:6.0f} ms  {visit.url}  {visit.target or ''}", file=sys.stderr)
            except WrongResult as error:
                yield Failure(visit.name, str(error))
        yield from summary(kind, times)
    save_global(crowd.admin, GlobalSpec(name="edited", value="0"))
    editor = Editor(browser.send, crowd.sample(Dtp), find_global("edited"))
    accountant = Accountant(browser.send, crowd.books)
    edits = browser.medians(editor.in_pages) | browser.medians(accountant.in_pages)
    filled_in |= {name: edits.pop(name) for name in list(edits) if name.endswith(FILLED_IN)}
    yield from summary("edits in pages", edits)
    yield from summary("edits by the API", browser.medians(editor.in_the_api) | browser.medians(accountant.in_the_api))
    yield Table(
        ["filled in after its page is shown", "median"],
        [[name, f"{number(filled_in[name])} ms"] for name in sorted(filled_in)],
    )


def summary(kind: str, times: dict[str, float]) -> Iterator[Result]:
    slowest = sorted(times, key=times.__getitem__, reverse=True)
    missed = sum(taken > TARGET_MS for taken in times.values())
    rows = [[name, f"{number(times[name])} ms", "**missed**" if times[name] > TARGET_MS else "met"] for name in slowest]
    yield Table([f"the slowest {kind}", "median", f"≤ {TARGET_MS} ms"], rows[: max(LISTED, missed)])
    yield Figure(f"The median of {len(times)} {kind}", median(times.values()), "ms")
    yield Figure(f"The slowest of them ({missed} over the target)", times[slowest[0]], "ms", most=TARGET_MS)


class Browser:
    """An HTTP client for the workspace's admin, whose permissions take longer to check than a superuser's."""

    def __init__(self, bench: Bench, crowd: Cast) -> None:
        self.port, self.rounds = bench.installation.port, bench.repeat
        self.people = [credentials_of(crowd.admin), credentials_of(crowd.root)]
        self.signed: dict[Visit, dict[str, str]] = {}
        self.times: dict[str, list[float]] = defaultdict(list)

    def request(
        self, method: str, url: str, headers: dict[str, str], body: str | None = None
    ) -> tuple[HTTPResponse, str]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, url, body, headers)
            answer = connection.getresponse()
            return answer, answer.read().decode(errors="replace")

    def send(self, call: Call) -> Reply:
        """Send a request as the workspace's admin, and record its time."""
        started = time.perf_counter()
        answer, text = self.request(call.method, call.url, self.people[0] | call.headers, call.body)
        self.times[call.name].append(1000 * (time.perf_counter() - started))
        if answer.status >= 300:
            raise WrongResult(f"{call.method} {call.url} answered {answer.status}.")
        return Reply(text, answer.headers.get("HX-Redirect", ""))

    def medians(self, work: Callable[[], None]) -> dict[str, float]:
        """Return the median time of each named request that `work` sends, after one round to warm up."""
        work()
        self.times.clear()
        for _ in range(self.rounds):
            work()
        return {name: median(times) for name, times in self.times.items() if name}

    def get(self, visit: Visit) -> tuple[int, str]:
        """Request a page as the workspace's admin or, if that is refused, as the system administrator."""
        htmx = {} if visit.target is None else {"HX-Request": "true", "HX-Target": visit.target}
        for person in [self.signed[visit]] if visit in self.signed else self.people:
            answer, body = self.request("GET", visit.url, person | htmx)
            if answer.status not in (403, 404):
                self.signed[visit] = person
                break
        return answer.status, body

    def explore(self, visits: list[Visit], depth: int = 2) -> Iterator[Visit]:
        """Yield the visits and one link of each kind on their pages. Skip redirects and POST-only addresses."""
        seen: set[str] = set()
        for _ in range(1 + depth):
            found = []
            for visit in visits:
                if visit.name not in seen:
                    seen.add(visit.name)
                    status, body = self.get(visit)
                    if status == 200 or status >= 500:
                        found += Links(visit).on(body)
                        yield visit
            visits = found

    def milliseconds(self, visit: Visit) -> float:
        times = []
        for _ in range(self.rounds):
            started = time.perf_counter()
            status, _ = self.get(visit)
            times.append(1000 * (time.perf_counter() - started))
            if status != 200:
                raise WrongResult(f"{visit.url} answered {status}.")
        return median(times)


def credentials_of(user: User) -> dict[str, str]:
    session, secret = client_of(user).cookies[settings.SESSION_COOKIE_NAME], get_random_string(CSRF_SECRET_LENGTH)
    return {
        "Cookie": f"{session.OutputString([])}; {settings.CSRF_COOKIE_NAME}={secret}",
        "X-CSRFToken": secret,
        "Authorization": f"Bearer {create_token(user, 'benchmark', 1)}",
    }


class Links(HTMLParser):
    def __init__(self, page: Visit) -> None:
        super().__init__()
        self.page = page
        self.visits: list[Visit] = []

    def on(self, body: str) -> list[Visit]:
        self.feed(body)
        return self.visits

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = dict(attrs)
        link = named.get("hx-get") or (tag == "a" and named.get("href"))
        if not link or not (url := urljoin(self.page.url, link).partition("#")[0]).startswith("/"):
            return
        address = urlsplit(url)
        if address.netloc or url.startswith(("/accounts/", "/api/")) or not is_valid_path(address.path):
            return
        target = (named.get("hx-target") or "").removeprefix("#") if "hx-get" in named else None
        is_filled_in = named.get("hx-trigger") == "load"
        if is_filled_in or not self.page.only_itself:
            note = self.page.note * (address.path == urlsplit(self.page.url).path)
            self.visits.append(Visit(url, target, note, is_filled_in))


def _calls(crowd: Crowd) -> Iterator[Visit]:
    models = {"dtps": Dtp, "activities": Activity, "runs": Run, "attempts": Step, "datasets": Dataset}
    models |= {"backfills": Backfill, "versions": Version, "failed-checks": FailedCheck, "run-files": RunFile}
    subjects = {name: crowd.sample(model) for name, model in models.items()} | {
        "connections": crowd.connection,
        "exports": finished_export(crowd.admin, crowd.workspace),
        "templates": crowd.workspace.templates.first(),
        "globals": crowd.variable,
        "requests": crowd.variable.requests.first(),
    }
    special = {"test-draft": crowd.sample(DebugPartition).run, "results": crowd.books.check.run.dtp}
    queries = {"row": f"?key={crowd.books.rows}", "days-off": "?year=2026", "lineage": "?focus=result_0"}
    for path in (path for path, methods in openapi()["paths"].items() if "get" in methods):
        # These need another database, or a trial on another engine.
        if "/tables" in path or path.endswith("/trial"):
            continue
        kind = path.partition("/{")[0].rpartition("/")[2]
        ending = path.rpartition("/")[2]
        subject = special.get(ending) or subjects.get(kind)
        yield Visit(path.format(workspace=crowd.workspace.code, id=subject and subject.pk) + queries.get(ending, ""))
        if kind == "runs" and "{id}" in path and ending not in special:
            yield Visit(path.format(id=crowd.long_run.pk), note=", the loop")
