"""Measure the start of an existing installation, and its processor and memory use while idle."""

import time
from collections.abc import Iterator

from benchmarks import contest, shapes
from benchmarks.bench import Bench, seconds
from benchmarks.report import Figure, Result
from benchmarks.usage import processor_seconds, proportional_megabytes


def measure(bench: Bench) -> Iterator[Result]:
    installation, shape = bench.installation, shapes.wide(20)
    bench.define("restarted", **shapes.workspace(shape))

    def restart() -> float:
        installation.stop()
        return seconds(installation.start)

    yield Figure("From `start` to healthy", bench.medians({"start": restart})["start"], most=5)
    # An installation that has run a DTP uses more memory than a new one.
    contest.tierflow(bench, "restarted", shape).time(shape)
    time.sleep(3)
    pid, idle = installation.process.pid, bench.sized(20)
    before = processor_seconds(pid)
    time.sleep(idle)
    yield Figure(f"Idle for {idle} s, of one core", 100 * (processor_seconds(pid) - before) / idle, "%", most=2)
    yield Figure("Idle, memory of all processes (PSS)", proportional_megabytes(pid), "MB", most=1024)
