"""A workspace from a few lines of YAML, whose DTPs run on the real workers."""

from datetime import date as Date
from itertools import pairwise
from textwrap import dedent

import pytest
import yaml

from tasks.models import Run
from tasks.runs.launching import Launch, launch
from tasks.runs.report import run_report
from tasks.runs.waiting import wait_for as wait_for_run
from tasks.workspace_file.importing import import_workspace
from tests.cast import unique
from tests.installation import wait_for
from variables.dates import RunTimes
from workspaces.models import User
from workspaces.warehouse.connections import connect
from workspaces.warehouse.names import Login, Site


class Result(dict):
    """A run's report, with helpers for assertions."""

    def entries(self, code):
        return [entry for entry in self["activities"] if entry["code"] == code]

    def entry(self, code):
        (entry,) = self.entries(code)
        return entry

    @property
    def states(self):
        return {entry["code"]: entry["state"] for entry in self["activities"]}

    @property
    def run(self):
        return Run.objects.get(pk=self["id"])

    def ran_in_order(self, *codes):
        entries = [self.entry(code) for code in codes]
        return all(first["finished"] <= second["started"] for first, second in pairwise(entries))

    def ran_together(self, *codes):
        entries = [self.entry(code) for code in codes]
        return max(entry["started"] for entry in entries) < min(entry["finished"] for entry in entries)


class Space:
    """A test workspace.

    `body` is a workspace file without its first two keys, as text or as a dict. $WS is replaced by the workspace code.
    """

    def __init__(self, body, code=None):
        self.code = code or unique("ws")
        self.workspace = self.update(body).workspace

    def update(self, body, actor=None, **options):
        """Import the body. It overwrites what the test has changed in other ways, unless `overwrite=False` is given."""
        text = dedent(body) if isinstance(body, str) else yaml.safe_dump(body, sort_keys=False)
        text = f"tierflow: 1\nworkspace: {self.code}\n{text.replace('$WS', self.code)}"
        return import_workspace(actor or User.system(), text, **{"overwrite": True} | options)

    def dtp(self, code="main"):
        return self.workspace.dtps.get(code=code)

    def launch(self, dtp="main", actor=None, date=None, **request):
        """Start a run. It reuses nothing unless `force=False` is given, so that a second run tests real work."""
        times = RunTimes.for_business_date(Date.fromisoformat(date), self.workspace.timezone) if date else None
        return launch(actor or User.system(), self.dtp(dtp), Launch(**{"times": times, "force": True} | request))

    def wait(self, run, reader=None):
        ticks = iter(range(480))
        wait_for_run(run.pk, lambda: next(ticks, None) is not None or pytest.fail(f"run {run.pk} does not end"))
        return Result(run_report(reader or User.system(), Run.objects.get(pk=run.pk)))

    def wait_until_running(self, run, code):
        wait_for(lambda: run.steps.filter(code=code, state="running").exists(), what=f"{code} to run")

    def run(self, dtp="main", **request):
        result = self.wait(self.launch(dtp, **request))
        assert result["state"] == "succeeded", result["error"]
        return result

    def fail(self, dtp="main", **request):
        result = self.wait(self.launch(dtp, **request))
        assert result["state"] == "failed"
        return result

    def rows(self, sql, environment=None, debug_run=None):
        site = Site.of(self.workspace, self.workspace.environment(environment), debug_run)
        with connect(site, Login.READER) as connection:
            return connection.execute(sql.replace("$WS", self.code)).fetchall()

    def column(self, sql, **options):
        return [row[0] for row in self.rows(sql, **options)]

    def define(self, *activities, dtp="main", **properties):
        """Replace a DTP. Each activity is a dict; one without a code is called A."""
        self.update(
            {"dtps": [{"code": dtp, **properties, "activities": [{"code": "A"} | each for each in activities]}]}
        )
        return self


@pytest.fixture
def make_space(installation):
    return Space
