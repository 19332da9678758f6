"""The triggers of one workload, and the check that each of their events has had exactly one run."""

import re

EVENTS = """
    select text, changes, run_id from tasks_event join tasks_dtp dtp on dtp.id = dtp_id
    join workspaces_workspace home on home.id = workspace_id where home.code = %s and dtp.code = %s
"""
RUNS = """
    select run.id from tasks_run run join tasks_dtp dtp on dtp.id = dtp_id
    join workspaces_workspace home on home.id = run.workspace_id
    where home.code = %s and dtp.code = %s and trigger <> 'debug'
"""
VERSIONS = "select count(*) from tierflow.versions where schema = %s and dataset = 'diary' and kind = 'activity'"
SEEN = """
    select count(*) from tasks_seenfile join tasks_dtp dtp on dtp.id = dtp_id
    join workspaces_workspace home on home.id = workspace_id where home.code = %s
"""


def counting(code, trigger):
    """Return a DTP whose every run adds one row, with the size of the diary that it saw."""
    insert = f"select '{code}' as dtp, count(*) as saw from diary"
    activity = {"code": "a", "target": "echoes", "operations": [{"insert": insert}]}
    return {"code": code, "triggers": [trigger], "activities": [activity]}


class Triggered:
    def __init__(self, site, workspace):
        self.site, self.workspace, self.files = site, workspace, []
        self.folder = site.folder / f"watched-{workspace}"
        self.folder.mkdir()
        site.ask("connect", workspace, str(self.folder), "watched")
        dtps = [
            counting("on_diary", {"dataset": "diary"}),
            counting("on_main", {"dtp": "main"}),
            counting("on_files", {"files": {"connection": f"watched_{workspace}", "paths": ["*.csv"]}}),
        ]
        echoes = {"code": "echoes", "columns": {"dtp": "text", "saw": "integer"}}
        site.define(workspace, {"datasets": [echoes], "dtps": dtps})

    def deliver(self):
        self.files.append(name := f"{len(self.files)}.csv")
        (self.folder / name).touch()

    def events(self, dtp):
        return self.site.sql(EVENTS, [self.workspace, dtp])

    def runs(self, dtp):
        return sorted(run for (run,) in self.site.sql(RUNS, [self.workspace, dtp]))

    def unnoticed(self):
        """Return how many commits and files are not yet in an event. A repeated event makes it negative."""
        [(commits,)] = self.site.rows(VERSIONS, [self.workspace])
        noticed = sum(changes for _, changes, _ in self.events("on_diary"))
        return commits - noticed, len(self.files) - self.site.value(SEEN, [self.workspace])

    def has_more_to_come(self):
        return max(self.unnoticed()) > 0 or bool(self.site.sql("select from tasks_event where is_pending"))

    def check(self):
        home = self.workspace
        assert self.unnoticed() == (0, 0), "a commit or a file is in two events"
        assert sorted(text for text, *_ in self.events("on_main")) == sorted(
            f"Run {run} of main succeeded." for run in self.runs("main")
        )
        named = [name for text, *_ in self.events("on_files") for name in re.findall(r"\d+\.csv", text)]
        assert len(named) == len(set(named)), f"a file is in two events: {named}"
        for dtp in ("on_diary", "on_main", "on_files"):
            assert {run for *_, run in self.events(dtp)} == set(self.runs(dtp)), (
                f"the runs of {dtp} are not its events'"
            )
            [(rows,)] = self.site.rows(f"select count(*) from {home}.echoes where dtp = %s", [dtp])
            assert rows == len(self.runs(dtp)), f"echoes has other rows than clean runs of {dtp} leave"
        last = f"select coalesce(max(saw), 0), (select count(*) from {home}.diary) from {home}.echoes where dtp = %s"
        [(saw, present)] = self.site.rows(last, ["on_diary"])
        assert saw == present, "no run has seen the last change"
