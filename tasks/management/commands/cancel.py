"""Cancel a run, and return once it has stopped."""

from argparse import ArgumentParser
from typing import Any

from tasks.management.following import add_run, run_of
from tasks.runs.cancelling import cancel
from tasks.runs.waiting import wait_for
from workspaces.management.base import TierflowCommand, actor_of, add_actor


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_run(parser)
        add_actor(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        run = run_of(options, actor)
        cancel(actor, run)
        wait_for(run.pk)
        run.refresh_from_db()
        self.stdout.write(f"Run {run.pk}: {run.state}.")
