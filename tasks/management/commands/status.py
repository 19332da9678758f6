"""Show a run: its activities, their values, code and logs."""

from argparse import ArgumentParser
from typing import Any

from tasks.management.following import RunCommand, add_run, run_of
from tasks.runs.waiting import with_reconnect
from workspaces.management.base import actor_of, add_actor, add_json


class Command(RunCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for add in (add_run, add_actor, add_json):
            add(parser)
        parser.add_argument("--wait", action="store_true", help="wait for its end, and exit as `run` does")
        parser.add_argument("--reconnect", action="store_true", help="first wait for an installation that restarts")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = with_reconnect(lambda: actor_of(options)) if options["reconnect"] else actor_of(options)
        run = run_of(options, actor)
        if options["wait"]:
            self.follow(actor, run, options["json"])
        else:
            self.show(actor, run, options["json"], in_full=True)
