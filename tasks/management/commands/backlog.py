"""Show how many scheduled runs of a DTP are queued, or cancel them in one step."""

from argparse import ArgumentParser
from typing import Any

from tasks.management.launch_options import add_dtp, dtp_of
from tasks.production.backlog import backlog_of, cancel_backlog
from workspaces.management.base import TierflowCommand, actor_of, add_actor
from workspaces.utilities.phrases import counted


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        add_dtp(parser)
        add_actor(parser)
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--cancel", action="store_true", help="cancel all of them")
        choice.add_argument("--skip", action="store_true", help="cancel all but the latest slot")

    def handle(self, *args: Any, **options: Any) -> None:
        actor = actor_of(options)
        dtp = dtp_of(options, actor)
        if options["cancel"] or options["skip"]:
            self.stdout.write(f"Cancelled {counted(cancel_backlog(actor, dtp, options['skip']), 'run')}.")
        self.stdout.write(f"{dtp} has {counted(backlog_of(dtp).count(), 'scheduled run')} queued.")
