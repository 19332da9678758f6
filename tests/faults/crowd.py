"""200 small runs launched at once over 20 workspaces, while huge runs compete for every worker process."""

from contextlib import suppress
from dataclasses import dataclass

import psutil

from tests.faults.site import family
from tests.installation import wait_for

SLOTS = 4
WORKSPACES = [f"w{number}" for number in range(20)]
RUNS_EACH = 10
SMALL = """
datasets: [{code: t, columns: {run: integer, found: integer}}, {code: u, columns: {run: integer}}]
dtps:
  - code: main
    parameters: {run: {default: 0}}
    activities:
      - {code: count, target: t, operations: [{insert: "select ${run} as run, count(*) as found from t"}]}
      - {code: copy, level: 2, target: u, operations: [{insert: "select run from t where run = ${run}"}]}
"""
HUGE = {
    "dtps": [
        {
            "code": "main",
            "loops": [{"code": "long", "count": 100}],
            "activities": [
                {"code": f"a{number}", "loop": "long", "operations": [{"sql": "select pg_sleep(0.2)"}]}
                for number in range(1000)
            ],
        }
    ]
}
CONNECTIONS = "select count(*) from pg_stat_activity where backend_type = 'client backend' and usename <> 'postgres'"


@dataclass
class Peaks:
    connections: int = 0
    process_megabytes: float = 0

    def note(self, site):
        self.connections = max(self.connections, site.value(CONNECTIONS))
        for process in family(site.pid("worker")):
            with suppress(psutil.NoSuchProcess):
                self.process_megabytes = max(self.process_megabytes, process.memory_info().rss / 2**20)
        return self


def define_crowd(site):
    for code in WORKSPACES:
        site.define(code, SMALL)
    site.define("huge", HUGE)


def start_huge_run(site):
    run = site.launch("huge")
    wait_for(lambda: len(site.running()) == SLOTS, what="the huge run to take every worker process")
    return run


def run_crowd(site):
    """Return the peak usage, once every run has ended with the rows of running them in order of arrival."""
    peaks, runs = Peaks(), []
    before = site.rows("select count(*) from w0.t")[0][0]
    numbers = range(before, before + RUNS_EACH)
    for number in numbers:
        runs += [site.launch(code, run=str(number)) for code in WORKSPACES]
        peaks.note(site)
    states = "select array_agg(distinct state::text) from tasks_run where id = any(%s)"
    wait_for(lambda: peaks.note(site) and not {"queued", "running"} & set(site.value(states, [runs])), 600, "200 runs")
    assert site.value(states, [runs]) == ["succeeded"]
    for code in WORKSPACES:
        rows = site.rows(f"select run, found from {code}.t full join {code}.u using (run) order by run")
        assert rows == [(number, number) for number in range(numbers.stop)]
        assert site.rows(f"select count(*) from {code}.u") == [(numbers.stop,)]
    return peaks
