"""Runs that go on while faults are injected, and the check of what they leave."""

import random
from pathlib import Path

from tests.faults.site import family, is_alive, scripts_of
from tests.installation import wait_for

WORKSPACES = ["one", "two", "three"]
CLEAN_ROWS = sorted(
    [
        *("first 1", "first 2", "beside", "shell", "python got 2", "saw 3, pass 1", "saw 3, pass 2"),
        *("north found 3", "south found 4", "slow north", "slow south", "left 2 after south", "left 1 after south"),
    ]
)
LEFT_BEHIND = """
    select 'turn of ' || purpose from workspaces_turn
    union all select 'step ' || id || ' ' || state from tasks_step
        where state in ('waiting', 'ready', 'running', 'open')
    union all select 'advisory lock ' || classid from pg_locks where locktype = 'advisory'
    union all select 'transaction of ' || usename from pg_stat_activity
        where backend_type = 'client backend' and xact_start is not null and pid <> pg_backend_pid()
"""
# While the test holds a gate's lock, whoever passes it waits there, and shows which row it is changing.
GATES = """
    create function gate() returns trigger language plpgsql as $$
    begin
        if not pg_try_advisory_xact_lock_shared(99, tg_argv[0]::int) then
            perform pg_advisory_xact_lock_shared(98, (to_jsonb(old) ->> tg_argv[1])::int);
            perform pg_advisory_xact_lock_shared(99, tg_argv[0]::int);
        end if;
        return null;
    end $$;
    create trigger claiming after update on tasks_step for each row
        when (new.kind = 'activity' and old.state = 'ready' and new.state = 'running') execute function gate(1, 'id');
    create trigger recording after update on tasks_step for each row
        when (new.kind = 'activity' and new.state = 'succeeded') execute function gate(2, 'id');
    create trigger ending after delete on workspaces_turn for each row execute function gate(3, 'run_id');
"""


class Trial:
    def __init__(self, site, seed):
        self.site, self.random = site, random.Random(seed)
        self.workers = {}
        self.runs = {}
        self.launched = 0
        self.processes = set()
        self.keep_workers()
        site.sql(GATES)
        for code in WORKSPACES:
            site.define(code, Path(__file__).with_name("workload.yaml").read_text())

    def keep_workers(self):
        """The two that `start` does not look after are started again here, as systemd would."""
        for options in (("--slots", "2"), ("--slots", "1", "--distributed")):
            if options not in self.workers or self.workers[options].poll() is not None:
                self.workers[options] = self.site.spawn("worker", *options)

    def launch(self, workspace):
        self.launched += 1
        run = self.site.launch(workspace, tag=f"run{self.launched}")
        self.runs[run] = (workspace, f"run{self.launched}")
        return run

    def keep_busy(self):
        self.keep_workers()
        busy = self.site.sql(
            "select code from workspaces_workspace where id in"
            " (select workspace_id from tasks_run where state in ('queued', 'running'))"
        )
        # A launch needs the queue's lock, which a slot that waits at the ending gate holds.
        is_closed = self.site.sql("select from pg_locks where locktype = 'advisory' and classid = 99 and objid = 3")
        for workspace in WORKSPACES[: 0 if busy else 1] if is_closed else WORKSPACES:
            if (workspace,) not in busy:
                self.launch(workspace)

    def wait_for(self, condition, what):
        return wait_for(lambda: self.keep_busy() or condition(), 90, what)

    def present_processes(self):
        return {process for root in (self.site.process, *self.workers.values()) for process in family(root.pid)}

    def inject(self, fault):
        self.wait_for(self.site.running, "an activity to run")
        self.processes = set(filter(is_alive, self.processes)) | self.present_processes()
        fault(self)

    def check(self, patience=120):
        runs, self.runs = self.runs, {}
        wait_for(lambda: self.keep_workers() or not self.site.active_runs(), patience, "every run to end")
        for run, (workspace, tag) in runs.items():
            state = self.site.value("select state from tasks_run where id = %s", [run])
            assert state == "succeeded", self.site.report(run)["error"]
            rows = self.site.rows(
                f"select what from (table {workspace}.journal union all table {workspace}.side) both_ where tag = %s",
                [tag],
            )
            assert sorted(what for (what,) in rows) == CLEAN_ROWS, f"run {run} has other rows than a clean one: {rows}"
        wait_for(lambda: not self.site.sql(LEFT_BEHIND), 30, "turns, steps and locks to go")
        wait_for(lambda: not self.stray_processes(), 30, "stray processes to end")
        wait_for(self.site.is_healthy, 60, "the installation to be healthy")

    def stray_processes(self):
        scripts = [script for root in (self.site.process, *self.workers.values()) for script in scripts_of(root.pid)]
        return list(filter(is_alive, [*self.processes - self.present_processes(), *scripts]))
