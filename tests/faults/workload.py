"""The ways in which runs begin in one workspace, and exactly what they must leave."""

from calendar import isleap
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from tests.faults.reports import Reports
from tests.faults.triggered import Triggered

CLEAN_ROWS = sorted(
    [
        *("first 1", "first 2", "beside", "shell", "python got 2", "saw 3, pass 1", "saw 3, pass 2"),
        *("north found 3", "south found 4", "slow north", "slow south", "left 2 after south", "left 1 after south"),
        *("duck saw 7", "duck then 7"),
    ]
)
SIDE_ROWS = {
    "beside",
    "shell",
    "saw 3, pass 1",
    "saw 3, pass 2",
    "slow north",
    "slow south",
    "duck saw 7",
    "duck then 7",
}
DATES = ["2026-02-27", "2026-02-28", "2026-03-01"]
LEAP_YEARS = list(filter(isleap, range(2000, datetime.now(UTC).year)))[-3:]
MAKE_DUE = """
    update tasks_schedule set next_at = make_timestamptz(%s, 2, 29, 0, 0, 0, 'UTC')
    where next_at > now() and dtp_id in (
        select dtp.id from tasks_dtp dtp join workspaces_workspace home on home.id = workspace_id where home.code = %s
    ) returning 1
"""
STORED = """
    select value from variables_storedvariable join workspaces_workspace home on home.id = workspace_id where code = %s
"""


class Workload:
    def __init__(self, site, workspace):
        self.site, self.workspace = site, workspace
        self.tags = (f"{workspace}{number}" for number in range(10**9))
        self.real_tags = []
        self.copies = {}
        self.days = defaultdict(list)
        self.landing = site.folder / f"landing_{workspace}"
        self.landing.mkdir()
        site.define(workspace, {"distributed": True})
        site.ask("connect", workspace, str(self.landing))
        site.define(
            workspace, Path(__file__).with_name("workload.yaml").read_text().replace("$LANDING", self.landing.name)
        )
        self.triggered = Triggered(site, workspace)
        self.reports = Reports(site, workspace)

    def manual(self):
        self.real_tags.append(tag := next(self.tags))
        (unfinished := self.landing / ".part").write_text(f"tag,what\n{tag},file\n")
        unfinished.rename(self.landing / f"{tag}.csv")
        self.site.launch(self.workspace, tag=tag)
        self.deliver()
        self.report()

    def report(self):
        self.reports.launch()

    def deliver(self):
        self.triggered.deliver()

    def debug(self):
        """Runs take their turns in order of arrival, so a debug run's copies have the rows of all earlier runs."""
        tag = next(self.tags)
        self.copies[self.site.ask("launch", self.workspace, "main", {"tag": tag}, "debug")] = [*self.real_tags, tag]

    def backfill(self):
        self.days[tag := next(self.tags)] = DATES
        self.site.ask("backfill", self.workspace, "dated", {"tag": tag}, DATES[0], DATES[-1])

    def slots(self):
        """The schedule is set back, as if Tierflow had been down since then."""
        if self.site.sql(MAKE_DUE, [LEAP_YEARS[0], self.workspace]):
            now = datetime.now(UTC)
            years = filter(isleap, range(LEAP_YEARS[0], now.year + 1))
            self.days["slots"] += [f"{year}-02-28" for year in years if datetime(year, 2, 29, tzinfo=UTC) <= now]

    def check(self):
        home, copies, self.copies = self.workspace, self.copies, {}
        self.expect(f"table {home}.journal union all table {home}.side", dict.fromkeys(self.real_tags, CLEAN_ROWS))
        published = [what for what in CLEAN_ROWS if what not in SIDE_ROWS]
        self.expect(f"table {home}_reporting.journal", dict.fromkeys(self.real_tags, published))
        assert [value for (value,) in self.site.sql(STORED, [home])] == self.real_tags[-1:]
        for run, tags in copies.items():
            both = f'table "debug${run}".journal union all table "debug${run}".side'
            self.expect(both, dict.fromkeys(tags, CLEAN_ROWS))
        in_order = {tag: sorted(diary_of(days)) for tag, days in self.days.items()}
        self.expect(f"select tag, place || ' ' || what as what from {home}.diary", in_order)
        # Whichever run finds a file first loads it. A debug run, which reads it too, must not count as that.
        self.expect(f"table {home}.inbox", {tag: ["file"] for tag in self.real_tags})
        self.check_history()
        self.triggered.check()
        self.reports.check()

    def check_history(self):
        """Each commit has exactly one version, and the kept rows of `journal` add up to its rows."""
        home = self.workspace
        for code in ("journal", "side", "diary"):
            versions = f"tierflow.versions where schema = '{home}' and dataset = '{code}' and kind = 'activity'"
            counts = f"select coalesce(sum(added), 0), (select count(*) from {home}.{code}) from {versions}"
            [(added, present)] = self.site.rows(counts)
            assert added == present, f"the versions of {code} count {added} rows, and it has {present}"
        journal = f"tierflow.versions where schema = '{home}' and dataset = 'journal'"
        for (table,) in self.site.rows(f"select distinct kept_in from {journal} and kept_in is not null"):
            kept = f'select c1 as tag, c2 as what from "tierflow$history".{table}'
            self.expect(f"{kept} union all table {home}.side", dict.fromkeys(self.real_tags, CLEAN_ROWS))
        assert not self.site.rows(f"select id from {journal} and kind = 'activity' and kept_rows <> added")

    def expect(self, rows, wanted):
        found = self.site.rows(f"select tag, array_agg(what) from ({rows}) as found group by 1")
        found = {tag: sorted(whats) for tag, whats in found}
        wrong = {tag: found.get(tag) for tag in found | wanted if found.get(tag) != wanted.get(tag)}
        assert not wrong, f"{rows} has other rows than clean runs leave: {wrong}"


def diary_of(days):
    return [f"{place} {what}" for place, what in enumerate(f"{end} {day}" for day in days for end in ("begin", "end"))]
