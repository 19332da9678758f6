"""Run a DTP on the workers and wait for it."""

from argparse import ArgumentParser
from typing import Any

from tasks.management.following import RunCommand
from tasks.management.launch_options import add_choices, add_dtp, add_times, dtp_of, parameters_of, times_of
from tasks.models import Run
from tasks.runs.launching import Launch, launch
from workspaces.management.base import actor_of, add_actor, add_environment, add_json


class Command(RunCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        for add in (add_dtp, add_choices, add_times, add_environment, add_actor, add_json):
            add(parser)
        parser.add_argument("--debug", action="store_true", help="work on copies of the datasets that it writes")
        parser.add_argument("--stop-after", default="", metavar="CODE", help="a debug run's last activity")
        parser.add_argument("--engine", default="", help="try this engine in a debug run: postgresql or duckdb")
        parser.add_argument("--no-wait", action="store_true", help="return once the run is queued")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        dtp = dtp_of(options, actor)
        request = Launch(
            environment=options["env"],
            times=times_of(options, dtp.workspace.timezone),
            parameters=parameters_of(options),
            only=options["only"],
            trigger=Run.Trigger.DEBUG if options["debug"] else Run.Trigger.MANUAL,
            stop_after=options["stop_after"],
            force=options["force"],
            engine=options["engine"],
        )
        run = launch(actor, dtp, request)
        if not options["no_wait"]:
            self.follow(actor, run, options["json"])
        elif options["json"]:
            self.show(actor, run, as_json=True)
        else:
            self.stdout.write(f"Run {run.pk} is queued. `tierflow status {run.pk} --wait` follows it.")
