"""One supervised process, with its children."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

PR_SET_PDEATHSIG = 1
STOP_SECONDS = 20


def die_with_parent(parent: int, by: signal.Signals = signal.SIGKILL) -> None:
    """Have Linux signal this process when its parent ends for any reason."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(by))
    if os.getppid() != parent:
        os.kill(os.getpid(), by)


@dataclass
class Service:
    name: str
    command: list[str]
    log: Path
    stop_signal: signal.Signals = signal.SIGKILL
    orphan_signal: signal.Signals = signal.SIGKILL
    options: dict[str, Any] = field(default_factory=dict)
    before_start: Callable[[], None] = lambda: None
    maintain: Callable[[], None] = lambda: None
    process: subprocess.Popen[bytes] = field(init=False)
    started: float = field(init=False)

    def start(self) -> None:
        self.started = time.monotonic()
        self.before_start()
        with self.log.open("ab") as log:
            # In a session of its own, Ctrl-C reaches only the supervisor, which stops the services in order.
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=partial(die_with_parent, os.getpid(), self.orphan_signal),
                **self.options,
            )

    def has_ended(self) -> bool:
        return self.process.poll() is not None

    def stop(self) -> None:
        for by in (self.stop_signal, self.orphan_signal, signal.SIGKILL):
            self.process.send_signal(by)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
                break
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def rotate_log(self, largest: int) -> None:
        if self.log.stat().st_size > largest:
            shutil.copyfile(self.log, self.log.with_suffix(".old.log"))
            os.truncate(self.log, 0)

    def log_tail(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 1500))
            return log.read().decode(errors="replace").strip()
