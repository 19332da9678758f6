"""Helpers for all benchmarks: access to the installation as a user, result checks and timing."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import psycopg

from tests.installation import Installation


class WrongResult(Exception):
    """The measured work failed or produced a wrong result, so its time is not valid."""


@dataclass
class Bench:
    installation: Installation
    repeat: int
    quick: bool
    peers: Sequence[str]
    real_flights: Path | None

    @property
    def folder(self) -> Path:
        return self.installation.folder

    def sized(self, size: int) -> int:
        return size // 10 if self.quick else size

    def cli(self, *arguments: object) -> str:
        return output(self.installation.cli(*arguments, timeout=600))

    def define(self, workspace: str, **content: object) -> None:
        self.cli("import", self.workspace_file(workspace, **content))

    def workspace_file(self, workspace: str, **content: object) -> Path:
        path = self.folder / f"{workspace}.yaml"
        path.write_text(json.dumps({"tierflow": 1, "workspace": workspace, **content}, indent=1))
        return path

    def span(self, workspace: str, dtp: str, *options: object) -> float:
        """Run all of a DTP, and return the seconds from its first activity's start to its last one's end."""
        activities = json.loads(self.cli("run", workspace, dtp, "--force", "--json", *options))["activities"]
        first = min(datetime.fromisoformat(activity["started"]) for activity in activities)
        last = max(datetime.fromisoformat(activity["finished"]) for activity in activities)
        return (last - first).total_seconds()

    @cached_property
    def data(self) -> psycopg.Connection[Any]:
        return self.installation.connect("tierflow_data")

    @cached_property
    def application(self) -> psycopg.Connection[Any]:
        return self.installation.connect()

    def expect(self, query: str, *expected: object) -> None:
        expect(query, self.data.execute(query).fetchone(), expected)

    def medians(self, contestants: Mapping[str, Callable[[], float]]) -> dict[str, float]:
        """Return each contestant's median. They take turns, so that a slow period of the machine affects them all."""
        rounds = [{name: contestant() for name, contestant in contestants.items()} for _ in range(self.repeat)]
        return {name: statistics.median(figures[name] for figures in rounds) for name in contestants}


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise WrongResult(f"{what}: expected {expected}, found {found}")


def output(process: subprocess.CompletedProcess[str]) -> str:
    if process.returncode:
        printed = process.stdout[-3000:] + process.stderr[-3000:]
        raise WrongResult(f"exit status {process.returncode} from {process.args[-4:]}\n{printed}")
    return process.stdout


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started
