"""Stopping slow work from outside: at a deadline, when its client leaves, or when its job is cancelled.

Code that may take long calls `checkpoint` now and then, or blocks inside `interruptible`. It does not need to know who
supervises it. Without a supervisor, these functions do nothing.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from workspaces.errors import Refusal

POLL_SECONDS = 0.1


class Supervisor:
    def check(self) -> None:
        """Raise a Refusal if the work must stop. This may be called from any thread."""

    def expect_slow_work(self) -> None:
        """Raise a Refusal if slow work that cannot be stopped must not begin."""


class Deadline(Supervisor):
    def __init__(self, seconds: float, refusal: Refusal) -> None:
        self.end, self.refusal = time.monotonic() + seconds, refusal

    def check(self) -> None:
        if time.monotonic() > self.end:
            raise self.refusal


_supervisors: ContextVar[tuple[Supervisor, ...]] = ContextVar("supervisors", default=())


@contextmanager
def supervised(*supervisors: Supervisor) -> Iterator[None]:
    token = _supervisors.set((*_supervisors.get(), *supervisors))
    try:
        yield
    finally:
        _supervisors.reset(token)


def checkpoint() -> None:
    for supervisor in _supervisors.get():
        supervisor.check()


def checkpoint_for_threads() -> Callable[[], None]:
    """Return a `checkpoint` that asks the caller's supervisors, whichever thread calls it."""
    context = copy_context()
    return lambda: context.copy().run(checkpoint)


def expect_slow_work() -> None:
    for supervisor in _supervisors.get():
        supervisor.expect_slow_work()


@contextmanager
def interruptible(interrupt: Callable[[], object]) -> Iterator[None]:
    """Call `interrupt` from another thread if the work must stop. The reason replaces the error that this causes."""
    finished = threading.Event()
    reasons: list[Exception] = []

    def watch() -> None:
        try:
            while not finished.wait(POLL_SECONDS):
                checkpoint()
        except Exception as reason:
            reasons.append(reason)
            interrupt()

    checkpoint()
    watcher = threading.Thread(target=copy_context().run, args=[watch], daemon=True)
    watcher.start()
    try:
        yield
    except Exception:
        if reasons:
            raise reasons[0] from None
        raise
    finally:
        finished.set()
        watcher.join()
