"""Run what has not succeeded in a run, and wait for it."""

import shlex
from argparse import ArgumentParser
from typing import Any

from tasks.management.following import RunCommand, add_run, run_of
from tasks.models import Run, Step
from tasks.runs.resuming import resume
from tasks.runs.staleness import StaleResults
from workspaces.errors import Refusal
from workspaces.management.base import actor_of, add_actor, add_json


class Command(RunCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for add in (add_run, add_actor, add_json):
            add(parser)
        parser.add_argument("--current", action="store_true", help="use the current code and globals")
        parser.add_argument(
            "--from",
            metavar="CODE",
            action="append",
            default=[],
            help="run this activity or loop again, with all that follows from it; DTP/CODE for one in a called DTP",
        )
        parser.add_argument(
            "--keep-results", action="store_true", help="continue even if inputs of succeeded work have changed"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        run = run_of(options, actor)
        steps = [step_named(run, name) for name in options["from"]]
        try:
            run = resume(actor, run, options["current"], steps, options["keep_results"])
        except StaleResults as stale:
            starts = " ".join(f"--from {shlex.quote(name)}" for name in dict.fromkeys(options["from"] + stale.names))
            raise Refusal(f"{stale} Add {starts}, or --keep-results.") from None
        self.follow(actor, run, options["json"])


def step_named(run: Run, name: str) -> Step:
    dtp, _, code = name.rpartition("/")
    steps = run.steps.filter(dtp=dtp or next(iter(run.snapshots)), code=code, superseded=False).exclude(code="")
    if not (step := steps.order_by("id").first()):
        raise Refusal(f"Run {run.pk} has no activity {name}.")
    return step
