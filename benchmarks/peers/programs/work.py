"""One step's statements, for every contestant whose steps are Python functions."""

import json
import os
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import psycopg

AT_ONCE = 4
Step = dict[str, Any]
_idle: SimpleQueue[psycopg.Connection[Any]] = SimpleQueue()


def steps_of(shape: str) -> list[Step]:
    return json.loads(Path(os.environ["BENCHMARK_FOLDER"], f"{shape}.json").read_text())


def connect(count: int = 1) -> None:
    """Open reusable connections in advance, so that connecting is not timed between the first step and the last."""
    for _ in range(count):
        _idle.put(psycopg.connect(os.environ["BENCHMARK_DATABASE"]))


def refill(step: Step) -> None:
    """Refill the step's table in one durable transaction, with the statements that one would write by hand."""
    if _idle.empty():
        connect()
    connection = _idle.get()
    query = step["query"].format(source=f"work.{step['upstream'] or 'seed'}")
    connection.execute(f"delete from work.{step['table']}")
    connection.execute(f"insert into work.{step['table']} {query}")
    connection.commit()
    _idle.put(connection)
