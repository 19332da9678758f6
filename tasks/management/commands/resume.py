"""Run what has not succeeded in a run, and wait for it."""

from argparse import ArgumentParser
from typing import Any

from tasks.management.following import RunCommand, add_run, run_of
from tasks.runs.report import latest_attempts
from tasks.runs.resuming import resume
from workspaces.errors import Refusal
from workspaces.management.base import actor_of, add_actor, add_json


class Command(RunCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for add in (add_run, add_actor, add_json):
            add(parser)
        parser.add_argument("--current", action="store_true", help="take today's code and globals")
        parser.add_argument("--from", metavar="CODE", help="run this activity again, with all that follows from it")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        run, step = run_of(options, actor), None
        if code := options["from"]:
            step = latest_attempts(run).filter(dtp=next(iter(run.snapshots)), code=code).order_by("id").first()
            if step is None:
                raise Refusal(f"Run {run.pk} has no activity {code}.")
        self.follow(actor, resume(actor, run, options["current"], step), options["json"])
