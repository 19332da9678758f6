"""Run one more worker. SIGTERM lets it finish its activities first."""

import os
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.conf import settings

from config import programs
from config.management.options import add_slots
from workspaces.management.base import TierflowCommand


class Command(TierflowCommand):
    interface = "page"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--distributed", action="store_true", help="run only distributed activities")
        add_slots(parser)
        # `start` supervises the jobs service itself.
        parser.add_argument("--without-jobs", action="store_true", help=SUPPRESS)

    def handle(self, *args: Any, distributed: bool, slots: int, without_jobs: bool, **options: Any) -> None:
        from config.servers import jobs, worker

        programs.provide(self.stderr.write, required=False)
        settings.POOL = os.environ["TIERFLOW_POOL"] = "distributed" if distributed else "default"
        if not (distributed or without_jobs):
            jobs.run_beside_worker()
        worker.run(settings.POOL, slots)
