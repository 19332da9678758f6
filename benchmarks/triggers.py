"""How soon a trigger starts its run, among many triggers that have nothing to do."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.bench import Bench, expect
from benchmarks.report import Figure
from tests.installation import wait_for
from workspaces.models import Workspace

STAMP = "select '{}' as dtp, clock_timestamp() as stamped"
IDLE_SECONDS = 5


def measure(bench: Bench) -> Iterator[Figure]:
    from tasks.production.triggers.files import POLL

    with tempfile.TemporaryDirectory(prefix="tierflow-landing-") as folder:
        count = define(bench, folder)
        try:
            yield from latencies(bench, Path(folder), count, POLL.total_seconds())
            yield Figure(f"The scheduler's share of a core with {count:,} idle triggers", idle_share(bench), "%")
        finally:
            triggered = Workspace.objects.get(code="events").dtps.filter(code__startswith="on_")
            bench.define("events", dtps=[{"code": dtp.code, "triggers": []} for dtp in triggered])


def define(bench: Bench, folder: str) -> int:
    def dtp(code: str, trigger: dict[str, object]) -> dict[str, object]:
        activity = {"code": "a", "target": "stamps", "operations": [{"insert": STAMP.format(code)}]}
        return {"code": code, "triggers": [trigger], "activities": [activity]}

    datasets = [{"code": code, "columns": {"n": "integer"}} for code in ("rates", "still")]
    bench.define(
        "events", datasets=[*datasets, {"code": "stamps", "columns": {"dtp": "text", "stamped": "timestamptz"}}]
    )
    bench.cli("connect", "events_landing", f"file://{folder}?quiet_seconds=0", "--workspace", "events")
    idle = [dtp(f"on_{n}", {"dataset": "still"} if n % 2 else {"upload": f"u{n}"}) for n in range(bench.sized(1000))]
    busy = [
        {"code": "source", "activities": [{"code": "a"}]},
        dtp("on_dataset", {"dataset": "rates"}),
        dtp("on_upload", {"upload": "rates"}),
        dtp("on_dtp", {"dtp": "source"}),
        dtp("on_files", {"files": {"connection": "events_landing", "paths": ["*.csv"]}}),
    ]
    bench.define("events", dtps=[*idle, *busy])
    return len(idle)


def latencies(bench: Bench, landing: Path, count: int, poll: float) -> Iterator[Figure]:
    (rows := bench.folder / "rates.csv").write_text("n\n1\n")

    def after(database: str, query: str, *command: object) -> Callable[[], datetime]:
        def cause() -> datetime:
            bench.cli(*command)
            return getattr(bench, database).execute(query).fetchone()[0]

        return cause

    def deliver() -> datetime:
        (landing / f"{time.time_ns()}.csv").write_text("n\n1\n")
        return datetime.now(UTC)

    loaded = after(
        "data", "select max(at) from tierflow.versions where dataset = 'rates'", "load", "events", "rates", rows
    )
    stored = after(
        "application", "select max(created_at) from workspaces_uploadversion", "upload", "events", "rates", rows
    )
    ended = "select max(finished_at) from tasks_run where dtp_id in (select id from tasks_dtp where code = 'source')"
    for what, code, cause, most in (
        ("a load", "on_dataset", loaded, 2),
        ("an upload", "on_upload", stored, 2),
        ("a DTP's success", "on_dtp", after("application", ended, "run", "events", "source"), 2),
        (f"a file, with a poll every {poll:.0f} s,", "on_files", deliver, poll + 2),
    ):
        delay = statistics.median(delay_of(bench, code, cause, number) for number in range(bench.repeat))
        yield Figure(f"From {what} to the first statement of its run, among {count:,} triggers", delay, most=most)


def delay_of(bench: Bench, code: str, cause: Callable[[], datetime], earlier: int) -> float:
    def stamps() -> list[tuple[datetime]]:
        return bench.data.execute("select stamped from events.stamps where dtp = %s order by 1", [code]).fetchall()

    happened = cause()
    wait_for(lambda: len(stamps()) > earlier, 60, f"the run of {code}")
    expect(f"runs of {code}", len(stamps()), earlier + 1)
    return (stamps()[-1][0] - happened).total_seconds()


def idle_share(bench: Bench) -> float:
    scheduler = psutil.Process(bench.installation.pid("scheduler"))
    return float(scheduler.cpu_percent(IDLE_SECONDS))
