"""Runs that continue while faults are injected, and the check of what they leave."""

import random
import shlex
import subprocess
from contextlib import contextmanager
from itertools import cycle

from config import programs
from tests.faults import gates
from tests.faults.site import Site, is_alive, program, scripts_of
from tests.faults.workload import Workload
from tests.installation import wait_for

LEASE_SECONDS = 2
WORKSPACES = ["one", "two", "three"]
WAYS = [Workload.manual, Workload.backfill, Workload.debug, Workload.slots]
WAY_TO = {
    gates.COPYING: Workload.debug,
    gates.ENDING: Workload.manual,
    gates.HANDING_OVER: Workload.backfill,
    gates.SCHEDULING: Workload.slots,
    gates.NOTICING: Workload.backfill,
    gates.STARTING: Workload.deliver,
    gates.PUBLISHING: Workload.report,
    gates.DELIVERED: Workload.report,
}
DUE = "select workspace_id from tasks_schedule join tasks_dtp dtp on dtp.id = dtp_id where next_at <= now()"
ACTIVE = "select workspace_id from tasks_run where state in ('queued', 'running')"
BUSY = f"select code from workspaces_workspace where id in ({DUE} union all {ACTIVE})"
REPORTING = f"{ACTIVE} and dtp_id in (select id from tasks_dtp where code = 'report')"
BOUND_FOR = {
    gates.COPYING: f"{ACTIVE} and trigger = 'debug' and started_at is null",
    gates.ENDING: "select from workspaces_turn",
    gates.HANDING_OVER: f"{ACTIVE} and is_held",
    gates.SCHEDULING: DUE,
    gates.NOTICING: f"{ACTIVE} and backfill_id is not null",
    gates.STARTING: "select from tasks_event where is_pending",
    gates.PUBLISHING: REPORTING,
    gates.DELIVERED: REPORTING,
}
LEFT_BEHIND = """
    select 'turn of ' || purpose from workspaces_turn
    union all select 'step ' || id || ' ' || state from tasks_step
        where state in ('waiting', 'ready', 'running', 'open')
    union all select 'advisory lock ' || classid from pg_locks where locktype = 'advisory'
    union all select 'transaction of ' || usename from pg_stat_activity
        where backend_type = 'client backend' and xact_start is not null and pid <> pg_backend_pid()
"""
# While the trap's file exists, the next worker that starts a sandbox is killed, before bubblewrap has built it.
TRAPPED_BWRAP = """#!/bin/sh
[ -e {trap} ] && /bin/rm {trap} 2> /dev/null && kill -s KILL $PPID && /bin/sleep 0.5
exec {bwrap} "$@"
"""


@contextmanager
def started_trial(seed):
    site = Site("--slots", "2", LEASE_SECONDS=LEASE_SECONDS, DISTRIBUTED=1)
    trap, bwrap = site.folder / "trap", site.folder / "trapped-bwrap"
    paths = {"trap": trap, "bwrap": programs.folder() / "bin" / "bwrap"}
    bwrap.write_text(TRAPPED_BWRAP.format_map({name: shlex.quote(str(path)) for name, path in paths.items()}))
    bwrap.chmod(0o755)
    site.variables["TIERFLOW_BWRAP"] = str(bwrap)
    with site:
        # Processes die here, never the machine. After each crash PostgreSQL would spend seconds flushing every file.
        site.sql("alter system set fsync = off")
        site.sql("select pg_reload_conf()")
        yield Trial(site, seed, trap)


class Trial:
    def __init__(self, site, seed, trap):
        self.site, self.random, self.trap = site, random.Random(seed), trap
        self.commands = {}
        self.gate = None
        self.keep_commands()
        self.workloads = [Workload(site, code) for code in WORKSPACES]
        self.ways = cycle(WAYS)
        gates.add_gates(site)

    def keep_commands(self):
        """Restart the processes that `start` does not supervise, as systemd would."""
        starts = {
            "worker": lambda: self.site.spawn("worker", "--slots", "2"),
            "distributed": lambda: self.site.spawn("worker", "--slots", "1", "--distributed"),
            "scheduler": self.start_quick_scheduler,
        }
        for name, start in starts.items():
            if name not in self.commands or self.commands[name].poll() is not None:
                self.commands[name] = start()

    def start_quick_scheduler(self):
        environment = self.site.environment | {"PGAPPNAME": gates.QUICK_SCHEDULER}
        with (self.site.folder / "scheduler.out").open("a") as out:
            self.site.spawned.append(subprocess.Popen(program("quick_scheduler"), env=environment, stderr=out))
        return self.site.spawned[-1]

    def keep_busy(self):
        self.keep_commands()
        busy = self.site.sql(BUSY)
        idle = [workload for workload in self.workloads if (workload.workspace,) not in busy]
        gate, keeper = self.gate or (None, None)
        if gate not in WAY_TO or keeper.closed:
            for workload in idle:
                next(self.ways)(workload)
        # A process at such a gate may hold a lock that launching needs, so launch only when no process can be there.
        elif not self.has_events_to_come() and not self.site.sql(BOUND_FOR[gate]) and not self.site.sql(gates.AT_GATE):
            WAY_TO[gate]((idle or self.workloads)[0])

    def has_events_to_come(self):
        return any(workload.triggered.has_more_to_come() for workload in self.workloads)

    def is_at_rest(self):
        """A run that ends between two of these looks has left an event for the next look."""
        return not (self.site.sql(BUSY) or self.has_events_to_come() or self.site.sql(BUSY))

    def wait_for(self, condition, what):
        return wait_for(lambda: self.keep_busy() or condition(), 90, what)

    def inject(self, fault):
        self.wait_for(self.site.running, "an activity to run")
        fault(self)

    def check(self, patience=120):
        wait_for(lambda: self.keep_commands() or self.is_at_rest(), patience, "every run to end")
        for (run,) in self.site.sql("select id from tasks_run where state <> 'succeeded'"):
            raise AssertionError(self.site.report(run)["error"])
        for workload in self.workloads:
            workload.check()
        wait_for(lambda: not self.site.sql(LEFT_BEHIND), 30, "turns, steps and locks to go")
        wait_for(lambda: not self.stray_processes(), 30, "stray processes to end")
        wait_for(self.site.is_healthy, 60, "the installation to be healthy")

    def stray_processes(self):
        living = [command for command in self.site.spawned if command.poll() is None]
        return [
            *self.site.orphans(),
            *filter(is_alive, (each for command in living for each in scripts_of(command.pid))),
        ]
