"""A real installation in a temporary home, driven through the `tierflow` command."""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import psycopg

from config.entry import PROGRAM
from config.home import Home
from config.ports import unused_port

# The machine, not a test, decides where the server programs come from.
MACHINE = {name: os.environ[name] for name in ("TIERFLOW_CACHE", "TIERFLOW_CONDA_CHANNEL") if name in os.environ}
# Without cached bytecode, each of the many commands would compile its imports again.
NOT_INHERITED = ("TIERFLOW_", "DJANGO_", "PYTHONDONTWRITEBYTECODE")


def wait_for(condition, seconds=60, what=None):
    """Poll until the condition returns a true value, and return that value."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}"
        time.sleep(0.05)
    return result


class Installation:
    """A temporary installation. Arguments are options of `tierflow start`, and keywords are TIERFLOW_* variables.

    Example: `with Installation("--demo", LEASE_SECONDS="2") as tierflow:`
    """

    def __init__(self, *options, program=PROGRAM, **variables):
        self.options = options
        self.program = program
        self.folder = Path(tempfile.mkdtemp(prefix="tierflow-test-")).resolve()
        self.home = Path(variables.get("HOME", self.folder / "home"))
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()
        self.port = unused_port()
        self.url = f"http://127.0.0.1:{self.port}"
        variables = {"HOME": self.home, "BASE_URL": self.url, "WEB_PROCESSES": 1} | variables
        self.variables = MACHINE | {f"TIERFLOW_{name}": str(value) for name, value in variables.items()}
        self.process = None
        self.spawned = []
        atexit.register(self.remove)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.remove()

    @property
    def environment(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        return inherited | {"COLUMNS": "1000", "TMPDIR": str(self.temporary)} | self.variables

    def cli(self, *arguments, timeout=120, input="", **options):
        options = {"env": self.environment, "capture_output": True, "text": True} | options
        return subprocess.run([*self.program, *map(str, arguments)], timeout=timeout, input=input, **options)

    def spawn(self, *arguments, **options):
        """Run a command in the background, such as a worker. It is ended with the installation."""
        with (self.folder / f"{arguments[0]}.out").open("a") as out:
            options = {"env": self.environment, "stdin": subprocess.DEVNULL, "stdout": out, "stderr": out} | options
            self.spawned.append(subprocess.Popen([*self.program, *map(str, arguments)], **options))
        return self.spawned[-1]

    def start(self, **options):
        earlier_starts = self.output().count("Ctrl-C stops it")
        self.process = self.spawn("start", "--port", self.port, *self.options, **options)

        def is_up():
            assert self.process.poll() is None, f"tierflow start ended:\n{self.output()}\n{self.logs()}"
            return self.output().count("Ctrl-C stops it") > earlier_starts and self.is_healthy()

        wait_for(is_up, 180, "tierflow start")
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def remove(self):
        for process in self.spawned:
            if process is not self.process:
                process.kill()
                process.wait()
        if self.process:
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def is_healthy(self):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/healthz", timeout=5):
                return True
        except OSError:
            return False

    def connect(self, dbname="tierflow", user="tierflow"):
        """Connect to the embedded PostgreSQL, as Tierflow's own role or as "postgres", the superuser."""
        home = Home(self.home)
        password = home.read("superuser-password" if user == "postgres" else "server-password")
        address = {"host": str(home.sockets), "port": home.read("postgres-port")}
        return psycopg.connect(**address, dbname=dbname, user=user, password=password, autocommit=True)

    def pid(self, service):
        """Return the process id of a service, such as postgres or worker. Wait if it is being restarted."""
        return wait_for(lambda: json.loads((self.home / "parts.json").read_text()).get(service), what=service)["pid"]

    def output(self, command="start"):
        path = self.folder / f"{command}.out"
        return path.read_text() if path.exists() else ""

    def logs(self):
        return "\n".join(f"--- {path.name}\n{path.read_text()[-3000:]}" for path in self.home.glob("logs/*.log"))


SESSION = Installation(DISTRIBUTED=1, METRICS_TOKEN="metrics-token")
