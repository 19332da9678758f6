"""A private installation with extra workers, seen from outside: through its commands, processes and tables."""

import json
import re
import resource
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import redis
import yaml

from config.entry import ROOT
from config.home import Home
from tests.installation import Installation, wait_for

RUNNING = """
    select step.id, step.token, step.distributed, lease.pid
    from tasks_step step join tasks_lease lease on lease.id = lease_id
    where state = 'running' and expires_at > now() and kind = 'activity' order by step.id
"""


def program(module, *arguments):
    """Return the command line of one of this folder's programs."""
    start = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.faults.{module} import main; main()"
    return [sys.executable, "-P", "-c", start, *arguments]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def family(pid):
    with suppress(psutil.NoSuchProcess):
        return [process := psutil.Process(pid), *process.children(recursive=True)]
    return []


def scripts_of(pid):
    found = []
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.name() == "bwrap" and not is_duckdb(process))
    return found


def is_duckdb(process):
    """DuckDB stays for its worker process's next query. It is a stray only once that process has gone."""
    with suppress(psutil.NoSuchProcess):
        return any("duckdb_server" in word for word in process.cmdline())
    return False


@contextmanager
def frozen(*processes):
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


class Site(Installation):
    def __init__(self, *options, **variables):
        super().__init__(*options, **variables)
        self.connections = {}
        self.client = None

    def spawn(self, *arguments, **options):
        return super().spawn(*arguments, preexec_fn=self.mark, **options)

    def mark(self):
        """Linux ignores this limit, and all descendants keep it, whatever becomes of their parent or environment."""
        resource.setrlimit(psutil.RLIMIT_LOCKS, (self.port, self.port))

    def orphans(self):
        """Return the marked processes that do not descend from a running command."""
        marked = []
        for process in psutil.process_iter():
            with suppress(OSError):
                if re.search(rf"Max file locks +{self.port} ", Path(f"/proc/{process.pid}/limits").read_text()):
                    marked.append(process)
        owned = {process for command in self.spawned if command.poll() is None for process in family(command.pid)}
        return [process for process in marked if process not in owned and is_alive(process)]

    def sql(self, statement, parameters=None, database="tierflow"):
        """Run SQL as the superuser, and wait if PostgreSQL is restarting."""

        def attempt():
            try:
                if database not in self.connections:
                    self.connections[database] = self.connect(database, "postgres")
                cursor = self.connections[database].execute(statement, parameters)
                return [cursor.fetchall() if cursor.description is not None else []]
            except psycopg.OperationalError:
                if lost := self.connections.pop(database, None):
                    lost.close()
                return None

        return wait_for(attempt, 120, statement)[0]

    def value(self, statement, parameters=None):
        return self.sql(statement, parameters)[0][0]

    def rows(self, statement, parameters=None):
        return self.sql(statement, parameters, "tierflow_data")

    def redis(self):
        home = Home(self.home)
        return redis.Redis(unix_socket_path=str(home.sockets / "redis.sock"), password=home.read("redis-password"))

    def ask(self, *request):
        """Send a request to one long-lived client process, as a command for each would cost more than the runs."""
        if self.client is None:
            self.client = subprocess.Popen(
                program("client"), env=self.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            self.spawned.append(self.client)
        print(json.dumps(request), file=self.client.stdin, flush=True)
        return json.loads(self.client.stdout.readline())

    def define(self, code, body):
        body = yaml.safe_load(body) if isinstance(body, str) else body
        self.ask("import", yaml.safe_dump({"tierflow": 1, "workspace": code, **body}))

    def launch(self, workspace, dtp="main", **parameters):
        return self.ask("launch", workspace, dtp, parameters)

    def report(self, run):
        return self.ask("report", run)

    def active_runs(self):
        return self.value("select count(*) from tasks_run where state in ('queued', 'running')")

    def finish(self, run, seconds=120):
        ended = "select state not in ('queued', 'running') from tasks_run where id = %s"
        wait_for(lambda: self.value(ended, [run]), seconds, f"run {run} to end")
        return self.report(run)

    def running(self):
        """Return the id, token, pool and worker process of each activity that a live worker is running."""
        return [step for step in self.sql(RUNNING) if any(map(is_alive, family(step[-1])[:1]))]

    def has_leases(self, worker):
        pids = [process.pid for process in family(worker.pid)]
        return self.value("select count(*) from tasks_lease where expires_at > now() and pid = any(%s)", [pids])

    def remove(self):
        for connection in self.connections.values():
            connection.close()
        super().remove()
