"""Ending the processes that a killed supervisor or a killed PostgreSQL left running in this home."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from config.home import Home
from config.servers.service import Service

RECORD = "parts.json"


def record(home: Home, services: Iterable[Service]) -> None:
    """Record each service's process id with its start time, because ids are reused."""
    entries = {}
    for service in services:
        with suppress(psutil.NoSuchProcess):
            entries[service.name] = {
                "pid": service.process.pid,
                "started": psutil.Process(service.process.pid).create_time(),
            }
    home.write(RECORD, json.dumps(entries))


def end_recorded(home: Home) -> None:
    for entry in json.loads(home.read(RECORD) or "{}").values():
        with suppress(psutil.Error):
            process = psutil.Process(entry["pid"])
            # A copy of a running home has the record too, but those processes work in the original.
            if process.create_time() == entry["started"] and Path(process.cwd()).is_relative_to(home.path):
                _end([process, *process.children(recursive=True)])


def end_backends(data: Path) -> None:
    """Kill backends that outlived their server. They keep the shared memory, so no new server could start."""
    named = [process for process in psutil.process_iter(["name"]) if process.info["name"] == "postgres"]
    for process in named:
        with suppress(psutil.Error):
            if Path(process.cwd()) == data:
                _end([process])


def _end(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
