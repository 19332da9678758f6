"""Run PostgreSQL, Redis, the web server, the workers and the scheduler, until Ctrl-C."""

import logging
import os
import socket
import sys
from argparse import ArgumentParser
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any

from django.conf import settings
from django.db import connections

from config import databases, environment, ports, programs
from config.entry import PROGRAM, program_of
from config.home import RESTORED_PORT_FILE, Home
from config.management.options import add_address, add_slots
from config.servers import postgres, stores
from config.servers.service import Service
from config.servers.supervisor import Supervisor, supervising
from tasks.demo import add_demo
from tasks.state import reserve
from workspaces.accounts.users import first_administrator_link
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    interface = "page"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address(parser)
        add_slots(parser)
        parser.add_argument("--demo", action="store_true", help="add the demo workspaces, once")

    def check_home(self) -> None:
        Home(settings.HOME).create()

    def handle(self, *args: Any, host: str, port: int, slots: int, demo: bool, **options: Any) -> None:
        logging.disable(logging.INFO)
        home = Home(settings.HOME)
        with (
            suppress(KeyboardInterrupt),
            supervising(home) as supervisor,
            ports.listen(host, port, "Choose another with --port.") as listener,
        ):
            address = address_of(listener)
            settings.BASE_URL = environment.text("BASE_URL", f"http://{address}").rstrip("/")
            home.write("url", settings.BASE_URL)
            self.prepare(supervisor, slots, demo)
            supervisor.start(
                own_service("worker", "--slots", str(slots), "--without-jobs"),
                own_service("jobs"),
                own_service("scheduler"),
                own_service("web", "--socket", str(listener.fileno()), pass_fds=[listener.fileno()]),
            )
            supervisor.wait_until(lambda: answers_healthy(address), "Tierflow")
            if sys.platform == "linux":
                # Commands work without it, so nobody waits for it.
                supervisor.start(service_of("commands", program_of("config.servers.commands")))
            self.print_welcome()
            connections.close_all()
            supervisor.watch()
        self.say("Tierflow has stopped.")

    def prepare(self, supervisor: Supervisor, slots: int, demo: bool) -> None:
        programs.provide(self.say, required=settings.EMBEDDED_POSTGRES or settings.EMBEDDED_REDIS)
        stores.start_redis(supervisor)
        stores.start_postgres(supervisor, slots + reserve.PROCESSES)
        self.report_changed_port(supervisor.home)
        databases.upgrade()
        if settings.EMBEDDED_POSTGRES:
            postgres.restrict_logins(supervisor.home)
        if demo:
            add_demo()

    def report_changed_port(self, home: Home) -> None:
        restored = home.read(RESTORED_PORT_FILE)
        if restored not in ("", str(settings.BI_PORT)) and not environment.text("BI_PORT"):
            self.say(
                f"The backup's BI port {restored} is in use, so BI tools must connect to {settings.BI_PORT}. "
                "TIERFLOW_BI_PORT chooses another."
            )
        (home.path / RESTORED_PORT_FILE).unlink(missing_ok=True)

    def print_welcome(self) -> None:
        self.say(f"Tierflow {settings.VERSION} is running at {settings.BASE_URL}")
        if link := first_administrator_link():
            self.say(f"\nOpen this link to choose the administrator's password and sign in:\n\n    {link}\n")
        self.say(f"Data and logs are in {settings.HOME}. Ctrl-C stops it.")

    def say(self, line: str) -> None:
        self.stdout.write(f"{line}\n")
        self.stdout.flush()


def own_service(command: str, *arguments: str, **options: Any) -> Service:
    return service_of(command, [*PROGRAM, command, *arguments], **options)


def service_of(name: str, program: list[str], **options: Any) -> Service:
    """Return one of Tierflow's own services. It is stopped by SIGKILL, as the next start recovers its work."""
    options |= {"cwd": settings.HOME, "env": os.environ | {"TIERFLOW_HOME": str(settings.HOME)}}
    return Service(name, program, settings.HOME / "logs" / f"{name}.log", options=options)


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": ports.LOOPBACK, "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def answers_healthy(address: str) -> bool:
    with suppress(OSError), closing(HTTPConnection(address, timeout=2)) as web:
        web.request("GET", "/healthz")
        return web.getresponse().status == 200
    return False
