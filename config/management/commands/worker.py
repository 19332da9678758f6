"""Run one more worker. SIGTERM lets it finish its activities first."""

import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from config import programs
from config.management.options import add_slots
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    interface = "page"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--distributed", action="store_true", help="run distributed activities, and only those")
        add_slots(parser)

    def handle(self, *args: Any, distributed: bool, slots: int, **options: Any) -> None:
        from config.servers import worker

        programs.provide(self.stderr.write, required=False)
        settings.POOL = os.environ["TIERFLOW_POOL"] = "distributed" if distributed else "default"
        worker.run(settings.POOL, slots)
