"""Run one more web server."""

from argparse import SUPPRESS, ArgumentParser
from typing import Any

from config import ports
from config.management.options import add_address
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    interface = "page"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address(parser)
        # `start` keeps the listening socket, so that requests wait while it restarts the web server.
        parser.add_argument("--socket", type=int, help=SUPPRESS)

    def handle(self, *args: Any, host: str, port: int, socket: int | None, **options: Any) -> None:
        from config.servers.web import WebServer

        WebServer(socket or ports.listen(host, port, "Choose another with --port.").detach()).run()
