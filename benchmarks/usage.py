"""Memory and processor time of a process and all its descendants."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import psutil


def total(pid: int, figure: Callable[[psutil.Process], float]) -> float:
    root, found = psutil.Process(pid), 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            found += figure(process)
    return found


def processor_seconds(pid: int) -> float:
    """Return the processor seconds of the process tree, including children that have ended."""
    return total(pid, lambda process: sum(process.cpu_times()[:4]))


def proportional_megabytes(pid: int) -> float:
    return total(pid, lambda process: process.memory_full_info().pss / 2**20)


def resident_megabytes(pid: int) -> float:
    return total(pid, lambda process: process.memory_info().rss / 2**20)


def sampling_memory(pid: int) -> AbstractContextManager[list[float]]:
    """Sample the resident megabytes of the process tree."""
    return sampling(lambda: resident_megabytes(pid))


@contextmanager
def sampling(figure: Callable[[], float]) -> Iterator[list[float]]:
    """Sample a figure, from just before the block to its end."""
    samples, ended = [figure()], threading.Event()

    def sample() -> None:
        while not ended.wait(0.25):
            samples.append(figure())

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        ended.set()
        sampler.join()
