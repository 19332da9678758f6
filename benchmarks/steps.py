"""Benchmarks of many small steps, comparing Tierflow with plain psycopg and the peers."""

import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from statistics import median

from benchmarks import contest, shapes
from benchmarks.bench import Bench
from benchmarks.contest import Contestant, Timing
from benchmarks.peers import PEERS, Peer
from benchmarks.peers.floor import Floor
from benchmarks.report import Failure, Figure, Result, Table, number

OURS = "Tierflow"
Timings = dict[str, dict[str, Timing]]


def measure(bench: Bench) -> Iterator[Result]:
    graphs = [shapes.chain(bench.sized(50)), shapes.wide(bench.sized(200)), shapes.uneven()]
    contestants = {OURS: contest.tierflow(bench, "steps", *graphs)}
    peers = [PEERS[name] for name in bench.peers]
    with ExitStack() as servers:
        contestants |= yield from _set_up(bench, servers, [Floor, *(kind for kind in peers if not kind.slow)], graphs)
        timings = yield from _compare(contestants, graphs, bench.repeat, warm_up=not bench.quick)
    # The slow peers' servers use the processor even when idle, so these peers run after the others.
    with ExitStack() as servers:
        slow = yield from _set_up(bench, servers, [kind for kind in peers if kind.slow], graphs)
        timings |= yield from _compare(slow, graphs, 1, warm_up=False)
    yield Table(
        ["seconds, first step to last / whole command", *(shape.name for shape in graphs)],
        [[name, *(" / ".join(map(number, cell)) for cell in row.values())] for name, row in timings.items()],
    )
    yield from _targets(timings)


def _set_up(
    bench: Bench, servers: ExitStack, kinds: list[type[Peer]], graphs: list[shapes.Shape]
) -> Generator[Failure, None, dict[str, Contestant]]:
    contestants = {}
    for kind in kinds:
        try:
            contestants[kind.title()] = servers.enter_context(kind(bench, "steps")).contestant(graphs)
        except Exception as error:
            yield Failure.of(kind.title(), error)
    return contestants


def _compare(
    contestants: dict[str, Contestant], graphs: list[shapes.Shape], rounds: int, warm_up: bool
) -> Generator[Failure, None, Timings]:
    taken: dict[tuple[str, str], list[Timing]] = defaultdict(list)
    for shape in graphs:
        for _ in range(warm_up + rounds):
            for name, contestant in list(contestants.items()):
                try:
                    taken[name, shape.name].append(timing := contestant.time(shape))
                    print(f"  {shape.name}, {name}: {timing.steps:.3f} / {timing.command:.3f}", file=sys.stderr)
                except Exception as error:
                    del contestants[name]
                    yield Failure.of(name, error)
    return {
        name: {
            shape.name: Timing(*map(median, zip(*taken[name, shape.name][-rounds:], strict=True))) for shape in graphs
        }
        for name in contestants
    }


def _targets(timings: Timings) -> Iterator[Figure]:
    ours, floor = timings.pop(OURS), timings.pop(Floor.title())
    for shape in ("chain", "wide"):
        steps, command = ours[shape]
        yield Figure(f"{shape}, first step to last", steps, base=("plain psycopg", floor[shape].steps), most=8)
        if timings:
            best, name = min((row[shape].steps, name) for name, row in timings.items())
            yield Figure(f"{shape}, first step to last", steps, base=(name, best), least=3)
            best, name = min((row[shape].command, name) for name, row in timings.items())
            yield Figure(f"{shape}, whole command", command, base=(name, best), least=5)
    critical = ("critical path", shapes.CRITICAL_PATH)
    yield Figure("uneven, first step to last", ours["uneven"].steps, base=critical, most=1.03)
