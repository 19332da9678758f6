"""The base class of the peers. Each has its own virtual environment, and a database on Tierflow's PostgreSQL."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
import urllib.request
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from benchmarks.bench import Bench, WrongResult, output
from benchmarks.contest import Contestant
from benchmarks.shapes import SEED, Shape
from benchmarks.usage import processor_seconds
from config import programs
from tests.installation import wait_for

PROGRAMS = Path(__file__).parent / "programs"
AT_ONCE = 4
PSYCOPG = "psycopg[binary]==3.3.11"
SCHEMA = "work"


class Peer(ExitStack, ABC):
    """A tool that Tierflow is compared with. Leaving the context stops its servers."""

    name: str
    requirements: tuple[str, ...]
    slow = False

    def __init__(self, bench: Bench, purpose: str) -> None:
        super().__init__()
        self.database = f"{purpose}_{type(self).__name__.lower()}"
        self.folder = bench.folder / self.database
        self.folder.mkdir()
        self.bin = self.install()
        self.servers: list[int] = []
        password = secrets.token_hex(16)
        with bench.installation.connect(user="postgres") as admin:
            admin.execute(f"create role {self.database} login password '{password}'")
            admin.execute(f"create database {self.database} owner {self.database}")
            place = {"host": admin.info.host, "port": admin.info.port}
        self.login = place | {"dbname": self.database, "user": self.database, "password": password}
        self.connection = self.enter_context(psycopg.connect(**self.login, autocommit=True))
        self.connection.execute(f"create schema {SCHEMA}")
        self.environment = {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "BENCHMARK_DATABASE": make_conninfo(**self.login),
            "BENCHMARK_FOLDER": str(self.folder),
        }

    @classmethod
    def title(cls) -> str:
        return f"{cls.name} {cls.requirements[0].partition('==')[2]}"

    @abstractmethod
    def prepare(self, shapes: list[Shape]) -> None: ...

    @abstractmethod
    def run(self, shape: Shape) -> None: ...

    def install(self) -> Path:
        folder = programs.folder().parent / "peers" / self.title().lower().replace(" ", "-")
        marker, wanted = folder / "installed", "\n".join(self.requirements)
        if not marker.exists() or marker.read_text() != wanted:
            print(f"  installing {self.title()} into {folder}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            output(subprocess.run([folder / "bin/pip", "install", *self.requirements], capture_output=True, text=True))
            marker.write_text(wanted)
        return folder / "bin"

    def contestant(self, shapes: list[Shape]) -> Contestant:
        self.connection.execute(f"create table {SCHEMA}.seed as {SEED}")
        self.prepare(shapes)
        return Contestant(self.run, self.connection, SCHEMA, self.settle)

    def prepare_program(self, shapes: list[Shape]) -> None:
        """Create the tables and the files that `programs/work.py` reads, for peers whose steps are functions."""
        for shape in shapes:
            self.write(f"{shape.name}.json", json.dumps([asdict(step) for step in shape.steps]))
            for step in shape.steps:
                self.connection.execute(f"create table {SCHEMA}.{step.table} (like {SCHEMA}.seed)")

    def address(self, scheme: str) -> str:
        """Return the URL of the peer's database, where it also keeps its own state."""
        return "{}://{user}:{password}@127.0.0.1:{port}/{dbname}".format(scheme, **self.login)

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def call(self, program: str, *arguments: str | Path, within: str = "") -> str:
        place = {"cwd": self.folder / within, "env": self.environment, "stdin": subprocess.DEVNULL}
        return output(
            subprocess.run([self.bin / program, *arguments], capture_output=True, text=True, timeout=600, **place)
        )

    def serve(self, program: str, *arguments: str, health: str | None = None) -> None:
        log = self.folder / f"{arguments[0]}.log"
        place = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL}
        with log.open("w") as out:
            server = subprocess.Popen(
                [self.bin / program, *arguments], stdout=out, stderr=out, process_group=0, **place
            )
        self.callback(_end, server)
        self.servers.append(server.pid)

        def is_up() -> bool:
            if server.poll() is not None:
                raise WrongResult(f"{program} {arguments[0]} ended\n{log.read_text()[-3000:]}")
            return health is None or _answers(health)

        wait_for(is_up, 180, f"{program} {arguments[0]}")

    def settle(self) -> None:
        """Wait until the peer's servers are idle, so that recording the last run does not slow the next tool."""
        for _ in range(50 if self.servers else 0):
            before = sum(map(processor_seconds, self.servers))
            time.sleep(0.3)
            if sum(map(processor_seconds, self.servers)) - before < 0.03:
                return


def _answers(url: str) -> bool:
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
        return True
    return False


def _end(server: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
