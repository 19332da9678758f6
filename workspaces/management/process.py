"""How a command's process treats signals, its standard streams and the locale.

This module is imported before Django, so that it also covers a command's start-up.
"""

import io
import locale
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

REFUSED = 2
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
CLEAN_UP_SECONDS = 10

name_successor: Callable[[list[str]], object] = lambda arguments: None  # noqa: E731
"""Name the command that goes on with this one's work, should the command server stop. That server replaces it."""


class Stopped(KeyboardInterrupt):
    """A signal asked the process to stop. As with Ctrl-C, psycopg cancels the query that it is waiting for."""

    def __init__(self, number: int) -> None:
        self.number = number


class Output(io.FileIO):
    """A standard stream that keeps its first error and drops later output, so that the command's work is finished."""

    error: OSError | None = None
    is_result = False
    """Whether the output is all that the command produces. An error then stops the command."""

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                # Another program may have made the shared descriptor non-blocking.
                while (written := super().write(data)) is None:
                    select.select([], [self], [])
                return written
            except OSError as error:
                self.error = error
                if self.is_result:
                    raise (Stopped(signal.SIGPIPE) if isinstance(error, BrokenPipeError) else SystemExit()) from None
        return len(data)


@contextmanager
def unix_process() -> Iterator[None]:
    """Run the block as a Unix tool, and end the process if it was stopped or could not write its output."""
    use_utf8()
    output = _replace_streams()
    for number in STOP_SIGNALS:
        # `nohup` and shells' background jobs ignore some signals on purpose.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        try:
            yield
        except SystemExit as end:
            if end.code:
                raise
        sys.stdout.flush()
    except Stopped as stopped:
        _end_by(stopped.number)
    finally:
        if error := None if isinstance(output.error, BrokenPipeError) else output.error:
            print(f"Cannot write the output: {error.strerror}.", file=sys.stderr)
    if error:
        sys.exit(REFUSED)


@contextmanager
def printing_result() -> Iterator[None]:
    """Print a long result in large blocks, and stop as soon as it cannot be written."""
    output = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if not (isinstance(output, Output) and isinstance(sys.stdout, io.TextIOWrapper)):
        yield
        return
    output.is_result = True
    sys.stdout.reconfigure(line_buffering=output.isatty())
    try:
        yield
        sys.stdout.flush()
    finally:
        output.is_result = False


def use_utf8() -> None:
    """Start again in Python's UTF-8 mode, so that the locale does not decide how files and variables are read."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _replace_streams() -> Output:
    """Replace standard output and error, and return the former."""
    # If a standard descriptor stayed closed, a database connection would take its number and receive the output.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    outputs = [Output(number, "w", closefd=False) for number in (1, 2)]
    sys.stdout, sys.stderr = map(_as_text, outputs)
    return outputs[0]


def _as_text(output: Output) -> io.TextIOWrapper:
    """Return a text stream. It writes UTF-8, so that no value is lost, except to a terminal in another locale."""
    encoding = locale.getencoding() if output.isatty() else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(output), encoding, "backslashreplace", line_buffering=True)


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    # A repeated signal must not interrupt the clean-up, and a clean-up that hangs must not keep the process.
    for each in STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, lambda *_: _end_by(number))
    signal.alarm(CLEAN_UP_SECONDS)
    raise Stopped(number)


def _end_by(number: int) -> NoReturn:
    """End by the signal itself. A shell stops a loop or a script only then, and not for the exit status 130."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    # The first process of a container is immune to its own signals.
    os._exit(128 + number)
