"""Take back a dataset's latest change, or all after a given one, as a new change."""

from argparse import ArgumentParser
from typing import Any

from workspaces.datasets.history.undoing import undo
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, workspace_of


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("dataset", help="also one that was deleted")
        parser.add_argument("--to", type=int, metavar="ID", help="go back to the state after this change")
        parser.add_argument("--comment", default="", help="why, for the history")
        add_environment(parser)
        add_actor(parser)

    def handle(self, **options: Any) -> None:
        actor = actor_of(options)
        workspace = workspace_of(options, actor)
        place = workspace, workspace.environment(options["env"]), options["dataset"]
        self.stdout.write(undo(actor, *place, options["to"], comment=options["comment"]))
