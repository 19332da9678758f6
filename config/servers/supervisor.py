"""Starting services, keeping them running, and stopping them."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from config.home import Home
from config.servers import orphans
from config.servers.service import Service
from workspaces.errors import Refusal
from workspaces.management.process import STOP_SIGNALS, Stopped
from workspaces.utilities.temporary import remove_abandoned

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.5
SHORTEST_RESTART_SECONDS = 2  # a service that cannot start must not take a whole core by trying
READY_SECONDS = 600  # PostgreSQL's recovery after a crash may have gigabytes to replay
LARGEST_LOG = 20 * 2**20


class Supervisor:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.services: list[Service] = []

    def start(self, *services: Service) -> None:
        for service in services:
            service.start()
            self.services.append(service)
        orphans.record(self.home, self.services)

    def wait_until(self, is_ready: Callable[[], bool], what: str) -> None:
        """Wait until `is_ready` is true, and raise if a service ends before that."""
        deadline = time.monotonic() + READY_SECONDS
        while not is_ready():
            for service in self.services:
                if service.has_ended():
                    raise Refusal(
                        f"The {service.name} process did not start. {service.log} ends with:\n{service.log_tail()}"
                    )
            if time.monotonic() > deadline:
                raise Refusal(f"{what} did not become ready. See the logs in {self.home.path / 'logs'}.")
            time.sleep(0.05)

    def watch(self) -> None:
        while True:
            time.sleep(WATCH_SECONDS)
            for service in self.services:
                # A full disk must not end the services that still work.
                with suppress(OSError, Refusal):
                    service.maintain()
                    if service.has_ended() and time.monotonic() > service.started + SHORTEST_RESTART_SECONDS:
                        self._restart(service)
                    service.rotate_log(LARGEST_LOG)

    def _restart(self, service: Service) -> None:
        logger.warning("%s ended and is started again", service.name, extra={"status": service.process.returncode})
        service.stop()
        service.start()
        orphans.record(self.home, self.services)

    def stop(self) -> None:
        while self.services:
            self.services.pop().stop()


@contextmanager
def supervising(home: Home) -> Iterator[Supervisor]:
    """Lock the home and yield a supervisor. All services are stopped however the block ends."""
    supervisor = Supervisor(home)
    home.make_folders()
    with home.locked():
        orphans.end_recorded(home)
        previous = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        for number, handler in previous.items():
            if number != signal.SIGHUP or handler != signal.SIG_IGN:  # nohup
                signal.signal(number, _interrupt)
        try:
            yield supervisor
        finally:
            _ignore_stop_signals()
            supervisor.stop()
            home.remove_sockets()
            remove_abandoned()
            for number, handler in previous.items():
                signal.signal(number, handler)


def _interrupt(number: int, frame: FrameType | None) -> None:
    _ignore_stop_signals()
    raise Stopped(number)


def _ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
