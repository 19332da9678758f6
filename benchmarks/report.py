"""The result types of the benchmarks, and their formatting as Markdown."""

import os
import platform
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.bench import Bench
from config import VERSION, programs


@dataclass(frozen=True)
class Figure:
    """One measured value with its target.

    `most` is the upper limit of the value, or of its ratio to `base` if there is one. `least` is the minimum speed-up.
    """

    work: str
    value: float
    unit: str = "s"
    base: tuple[str, float] | None = None
    most: float | None = None
    least: float | None = None

    def cells(self) -> list[str]:
        judged, unit, against, ratio = self.value, f" {self.unit}", "", ""
        if self.base:
            name, base = self.base
            judged, unit = (base / self.value, "× as fast") if self.least else (self.value / base, "×")
            against, ratio = f"{name}: {number(base)} {self.unit}", f"{judged:.2f}{unit}"
        target = verdict = ""
        if self.least:
            target, verdict = f"≥ {self.least:g}{unit}", "met" if judged >= self.least else "**missed**"
        elif self.most:
            target, verdict = f"≤ {self.most:g}{unit}", "met" if judged <= self.most else "**missed**"
        return [self.work, f"{number(self.value)} {self.unit}", against, ratio, target, verdict]


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in [self.head, ["---"] * len(self.head), *self.rows])


@dataclass(frozen=True)
class Failure:
    work: str
    reason: str

    @classmethod
    def of(cls, work: str, error: Exception) -> "Failure":
        traceback.print_exception(error, file=sys.stderr)
        return cls(work, f"{type(error).__name__}: {str(error).partition(os.linesep)[0]}")

    def __str__(self) -> str:
        return f"**Failed: {self.work}.** {self.reason}"


Result = Figure | Table | Failure


def each(bench: Bench, *benchmarks: Callable[[Bench], Iterable[Result]]) -> Iterator[Result]:
    """Run each benchmark and yield its results. After a failure, earlier figures are kept and the rest still run."""
    for benchmark in benchmarks:
        name, started = f"{benchmark.__module__}.{benchmark.__name__}", time.monotonic()
        try:
            yield from benchmark(bench)
        except Exception as error:
            yield Failure.of(name, error)
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(results: Sequence[Result]) -> str:
    blocks = [result for result in results if not isinstance(result, Figure)]
    if figures := [result.cells() for result in results if isinstance(result, Figure)]:
        blocks.append(Table(["work", "Tierflow", "compared with", "ratio", "target", "result"], figures))
    return "\n\n".join(map(str, blocks))


def machine(bench: Bench) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in programs.VERSIONS.items())
    return (
        f"{_processor()}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB, "
        f"{platform.system()}, load {os.getloadavg()[0]:.1f} at the start. "
        f"Tierflow {VERSION}, Python {platform.python_version()}, {versions}. "
        f"Medians of {bench.repeat}, {'real' if bench.real_flights else 'generated'} flights"
        f"{', a tenth of the sizes' * bench.quick}."
    )


def _processor() -> str:
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
