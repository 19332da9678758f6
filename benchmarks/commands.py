"""Time each command once from start to exit, on a typical input and on one ten times as large."""

import json
import shutil
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal

from benchmarks import ledger
from benchmarks.bench import Bench, expect, output, seconds
from benchmarks.books import Books
from benchmarks.report import Result, Table, number
from workspaces.models import Workspace
from workspaces.warehouse.names import Site

GROWTH = 10


def measure(bench: Bench) -> Iterator[Result]:
    usual = bench.sized(100)
    sessions = [Session(bench, f"commands_{size}", size) for size in (usual, GROWTH * usual)]
    sizes = [f"{each.size:,} activities, {each.size * 100:,} rows" for each in sessions]
    yield _compared(sizes, [each.times() for each in sessions])
    yield Table(["command", "time on the whole installation"], list(_whole_installation(bench)))
    yield _compared(
        [f"{each.size * 1000:,} postings" for each in sessions], [each.times_on_books() for each in sessions]
    )


def _compared(sizes: list[str], times: list[dict[str, float]]) -> Table:
    rows = []
    for name in times[0]:
        small, large = (taken[name] for taken in times)
        verdict = "met" if large <= GROWTH * small else "**missed**"
        rows.append(
            [name, f"{number(small)} s", f"{number(large)} s", f"{large / small:.1f}×", f"≤ {GROWTH}×", verdict]
        )
    return Table(["command", *sizes, "ratio", "target", "result"], rows)


class Session:
    """The commands in the order in which somebody would use them on a new workspace."""

    def __init__(self, bench: Bench, code: str, size: int) -> None:
        self.bench, self.code, self.size = bench, code, size
        self.taken: dict[str, float] = {}

    def times(self) -> dict[str, float]:
        self.define()
        self.run()
        self.move_rows()
        self.trace_and_rename()
        return self.taken

    def times_on_books(self) -> dict[str, float]:
        self.taken, place, rows = {}, (self.code, "postings"), self.size * 1000
        books = Books(self.bench, Workspace.objects.get(code=self.code), rows)
        expect("the revaluation is listed", "raise" in self.time("`history`", *place), True)
        self.time("`history --key`", *place, "--key", rows)
        self.time("`history --change`, a fifth of the rows", *place, "--change", books.revaluation.id)
        total = "select count(*), sum(amount) from postings"
        now, before = (
            self.time(name, self.code, total, *options).splitlines()[1].split(",")
            for name, options in {
                "`query`, a sum": (),
                "`query --as-of`, before that change": ("--as-of", books.revaluation.just_before.isoformat()),
            }.items()
        )
        expect("rows and revaluation", (int(before[0]), Decimal(now[1]) - Decimal(before[1])), (rows, rows // 5))
        self.time("`checks --to`", books.check.run_id, "--to", self.bench.folder / f"{self.code}_check.csv")
        path = self.bench.folder / "edit.json"
        changes = [{"before": {"id": str(rows - n)}, "after": {"amount": "0"}} for n in range(self.size // 2)]
        path.write_text(json.dumps({"rows": changes, "comment": "Written off"}))
        self.time("`edit`, one row in 2,000", *place, path)
        self.time("`undo`", *place)
        expect("the total after the undo", self.bench.cli("query", self.code, total).splitlines()[1].split(","), now)
        self.time("`lock`", self.code, "november", "--where", "period=2026-11", "--reason", "Reported")
        self.time("`unlock`", self.code, "november", "--reason", "A late invoice")
        return self.taken

    def time(self, name: str, *arguments: object) -> str:
        outputs: list[str] = []
        self.taken[name] = seconds(lambda: outputs.append(self.bench.cli(name.split("`")[1].split()[0], *arguments)))
        return outputs[0]

    def define(self) -> None:
        path = self.bench.workspace_file(self.code, mode="dev_prod", **ledger.workspace(self.size))
        self.time("`import`, new", path)
        self.time("`import`, unchanged", path)
        self.time("`import --dry-run`, unchanged", path, "--dry-run")
        expect("exported activities", self.time("`export`", self.code).count("code: step_"), self.size)
        self.time("`plan`", self.code, "close")
        self.time("`publish`", self.code, "close")

    def run(self) -> None:
        self.bench.cli("run", self.code, "seed")
        run = json.loads(self.time("`run --json`", self.code, "close", "--json"))
        expect("succeeded", sum(activity["state"] == "succeeded" for activity in run["activities"]), self.size)
        self.expect_rows("result_0", ledger.ACCOUNTS)
        self.time("`status`", run["id"])
        self.time("`resume --from`", run["id"], "--from", f"step_{self.size - 1}")
        self.time("`run --debug`", self.code, "close", "--debug")
        queued = json.loads(self.time("`run --no-wait`", self.code, "close", "--no-wait", "--json"))
        # A small run may have ended by now.
        self.time("`cancel`", queued["id"])
        days = ("--from", date(2020, 1, 1), "--to", date(2020, 1, 1) + timedelta(self.size - 1))
        dates = self.time("`backfill --dry-run`, a day for each activity", self.code, "close", *days, "--dry-run")
        expect("dates", len(dates.splitlines()), self.size)

    def move_rows(self) -> None:
        rows, path = self.size * 100, self.bench.folder / "rows.csv"
        path.write_text("id,day,label,amount\n" + "".join(f"{n},2026-01-02,row {n},{n}.25\n" for n in range(rows)))
        self.time("`load`, new dataset", self.code, "loaded", path)
        self.time("`load`", self.code, "loaded", path)
        self.expect_rows("loaded", rows)
        self.time("`upload`", self.code, "rows", path)
        expect("lines", self.time("`query`", self.code, "table loaded").count("\n"), rows + 1)
        for kind in ("csv", "xlsx"):
            self.time(f"`dump`, {kind.upper()}", self.code, "loaded", self.bench.folder / f"{self.code}.{kind}")
        self.time("`load`, XLSX", self.code, "loaded", self.bench.folder / f"{self.code}.xlsx", "--append")
        self.expect_rows("loaded", 2 * rows)

    def trace_and_rename(self) -> None:
        for name, focus in {"`lineage`, a dataset": "result_0", "`lineage`, a column": "result_0.amount"}.items():
            expect("it reaches the source", "entries" in self.time(name, self.code, focus), True)
        self.time("`rename`, a dataset that ten queries read", self.code, "dataset", "result_0", "renamed")
        self.expect_rows("renamed", ledger.ACCOUNTS)
        self.time("`rename`, a column that all read", self.code, "column", "entries.amount", "net")

    def expect_rows(self, dataset: str, rows: int) -> None:
        site = Site.of(Workspace.objects.get(code=self.code), "dev")
        self.bench.expect(f"select count(*) from {site.schema}.{dataset}", rows)


def _whole_installation(bench: Bench) -> Iterator[list[str]]:
    bench.define("granted", globals=[{"name": "guarded", "value": 1, "controlled": True}])
    backup, home = bench.folder / "backup", bench.folder / "restored"
    for arguments in (
        ["--version"],
        ["--help"],
        ["adduser", "newcomer"],
        ["grant", "guarded", "--user", "newcomer"],
        ["revoke", "guarded", "--user", "newcomer"],
    ):
        yield [f"`{arguments[0]}`", f"{number(seconds(bench.cli, *arguments))} s"]
    yield ["`backup`", f"{number(seconds(bench.cli, 'backup', backup))} s for {backup.stat().st_size / 2**20:.1f} MB"]
    elsewhere = bench.installation.environment | {"TIERFLOW_HOME": str(home)}
    taken = seconds(lambda: output(bench.installation.cli("restore", backup, env=elsewhere, timeout=600)))
    shutil.rmtree(home)
    yield ["`restore`", f"{number(taken)} s"]
